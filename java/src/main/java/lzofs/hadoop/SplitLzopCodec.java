package lzofs.hadoop;

import com.hadoop.compression.lzo.LzopCodec;
import java.io.IOException;
import java.io.InputStream;
import org.apache.hadoop.io.compress.Decompressor;
import org.apache.hadoop.io.compress.SplitCompressionInputStream;
import org.apache.hadoop.io.compress.SplittableCompressionCodec;

/**
 * Named in {@code io.compression.codecs}, it lets every input format split {@code .lzo} files with
 * no index. That must be asked for, since a reader that takes a codec's stream to its end gives the
 * whole file for each split.
 */
public class SplitLzopCodec extends LzopCodec implements SplittableCompressionCodec {
  public SplitLzopCodec() {
    Installation.requireOwnReaders();
  }

  @Override
  public SplitCompressionInputStream createInputStream(
      InputStream seekableIn, Decompressor decompressor, long start, long end, READ_MODE readMode)
      throws IOException {
    return new SplitStream(seekableIn, start, end, settings());
  }
}
