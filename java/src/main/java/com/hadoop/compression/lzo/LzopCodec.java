package com.hadoop.compression.lzo;

import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import org.apache.hadoop.io.compress.CompressionInputStream;
import org.apache.hadoop.io.compress.CompressionOutputStream;
import org.apache.hadoop.io.compress.Compressor;
import org.apache.hadoop.io.compress.Decompressor;

/** Reads, splits and writes {@code .lzo}. Its streams leave a pooled (de)compressor alone. */
public class LzopCodec extends LzoCodec {
  public static final String DEFAULT_LZO_EXTENSION = ".lzo";

  public LzopCodec() {}

  @Override
  public String getDefaultExtension() {
    return DEFAULT_LZO_EXTENSION;
  }

  @Override
  public CompressionInputStream createInputStream(InputStream in, Decompressor decompressor)
      throws IOException {
    return new LzopInputStream(in, getConf());
  }

  @Override
  public CompressionOutputStream createOutputStream(OutputStream out, Compressor compressor)
      throws IOException {
    return createIndexedOutputStream(out, null);
  }

  /**
   * Also writes the file's {@code .lzo.index} to {@code index}, and closes that with the stream.
   */
  public CompressionOutputStream createIndexedOutputStream(OutputStream out, DataOutputStream index)
      throws IOException {
    return new LzopOutputStream(out, index, getConf());
  }

  public CompressionOutputStream createIndexedOutputStream(
      OutputStream out, DataOutputStream index, Compressor compressor) throws IOException {
    return createIndexedOutputStream(out, index);
  }
}
