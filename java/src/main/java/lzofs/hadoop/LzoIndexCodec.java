package lzofs.hadoop;

import com.hadoop.compression.lzo.LzoCodec;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import org.apache.hadoop.io.compress.CompressionInputStream;
import org.apache.hadoop.io.compress.CompressionOutputStream;
import org.apache.hadoop.io.compress.Compressor;
import org.apache.hadoop.io.compress.Decompressor;

/**
 * Decodes a {@code .lzo.index} to nothing. Input formats that know nothing of LZO would otherwise
 * read it as rows, but they all ask for a codec by suffix.
 */
public class LzoIndexCodec extends LzoCodec {
  /**
   * Hadoop makes this codec whichever jar supplies the others, so it can say if hadoop-lzo does.
   */
  public LzoIndexCodec() {
    Installation.announce();
  }

  @Override
  public String getDefaultExtension() {
    return LzoFiles.INDEX;
  }

  @Override
  public CompressionInputStream createInputStream(InputStream in, Decompressor decompressor)
      throws IOException {
    return new CompressionInputStream(in) {
      @Override
      public int read() {
        return -1;
      }

      @Override
      public int read(byte[] bytes, int off, int len) {
        return -1;
      }

      @Override
      public void resetState() {}
    };
  }

  @Override
  public CompressionOutputStream createOutputStream(OutputStream out, Compressor compressor)
      throws IOException {
    throw new IOException("a name that ends in " + getDefaultExtension() + " cannot hold data");
  }

  /** The same for an index that is still being written. */
  public static final class Unfinished extends LzoIndexCodec {
    public Unfinished() {}

    @Override
    public String getDefaultExtension() {
      return LzoFiles.UNFINISHED_INDEX;
    }
  }
}
