package lzofs.hadoop;

import com.hadoop.compression.lzo.LzopInputStream;
import com.hadoop.compression.lzo.LzopOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import org.apache.hadoop.io.compress.CompressionInputStream;
import org.apache.hadoop.io.compress.CompressionOutputStream;
import org.apache.hadoop.io.compress.Compressor;
import org.apache.hadoop.io.compress.Decompressor;

/**
 * {@code LzopCodec} for readers that cannot take a split at any offset, such as elephant-bird's
 * under Hive's Combine format. Name it in {@code io.compression.codecs}.
 */
public class UnsplitLzopCodec extends UnsplitLzoCodec {
  public UnsplitLzopCodec() {}

  @Override
  public String getDefaultExtension() {
    return LzoFiles.LZOP;
  }

  @Override
  public CompressionInputStream createInputStream(InputStream in, Decompressor decompressor)
      throws IOException {
    return new LzopInputStream(in, getConf());
  }

  @Override
  public CompressionOutputStream createOutputStream(OutputStream out, Compressor compressor)
      throws IOException {
    return new LzopOutputStream(out, null, getConf());
  }
}
