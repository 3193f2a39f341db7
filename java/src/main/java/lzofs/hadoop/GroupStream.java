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
  /** The fast compressor searches three stretches of 48 KiB at once, and idles on other lengths. */
  private static final int FASTEST_CHUNK = 144 << 10;

  private final int maxChunk;
  private final boolean ownsCompressor;

  GroupStream(OutputStream out, LzoCompressor compressor, boolean ownsCompressor) {
    super(out, compressor, compressor.bufferSize(), compressor.bufferSize() - maxChunk(compressor));
    maxChunk = maxChunk(compressor);
    this.ownsCompressor = ownsCompressor;
  }

  private static int maxChunk(LzoCompressor compressor) {
    return Math.min(compressor.bufferSize() - growth(compressor.bufferSize()), FASTEST_CHUNK);
  }

  /** The most that LZO1X adds to content of this length. */
  private static int growth(int len) {
    return len / 16 + 67;
  }

  @Override
  public void write(byte[] bytes, int off, int len) throws IOException {
    // Hadoop ends a group when a write does not fit in it, so each is filled to the byte first.
    for (int room; len > (room = maxChunk - (int) compressor.getBytesRead() % maxChunk); ) {
      super.write(bytes, off, room);
      off += room;
      len -= room;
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
