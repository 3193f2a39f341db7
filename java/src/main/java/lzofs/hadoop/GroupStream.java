package lzofs.hadoop;

import com.hadoop.compression.lzo.LzoCompressor;
import java.io.IOException;
import java.io.OutputStream;
import org.apache.hadoop.io.compress.BlockCompressorStream;

/**
 * Writes {@code LzoCodec}'s container with Hadoop's own framing. Hadoop would make a large write
 * one group of many chunks, in which no search can find a split's start, so this feeds it a chunk
 * at a time.
 */
final class GroupStream extends BlockCompressorStream {
  private final int maxChunk;
  private final boolean ownsCompressor;

  GroupStream(OutputStream out, LzoCompressor compressor, boolean ownsCompressor) {
    super(out, compressor, compressor.bufferSize(), growth(compressor.bufferSize()));
    maxChunk = compressor.bufferSize() - growth(compressor.bufferSize());
    this.ownsCompressor = ownsCompressor;
  }

  /** The most that LZO1X adds to content of this length. */
  private static int growth(int len) {
    return len / 16 + 67;
  }

  @Override
  public void write(byte[] bytes, int off, int len) throws IOException {
    for (; len > maxChunk; off += maxChunk, len -= maxChunk) {
      super.write(bytes, off, maxChunk);
    }
    super.write(bytes, off, len);
  }

  @Override
  public void close() throws IOException {
    try {
      super.close();
    } finally {
      if (ownsCompressor) {
        compressor.end();
      }
    }
  }
}
