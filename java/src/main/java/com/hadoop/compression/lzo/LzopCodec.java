package com.hadoop.compression.lzo;

import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import lzofs.hadoop.NativeLibrary;
import org.apache.hadoop.io.compress.CompressionInputStream;
import org.apache.hadoop.io.compress.CompressionOutputStream;
import org.apache.hadoop.io.compress.Compressor;
import org.apache.hadoop.io.compress.Decompressor;

/**
 * Reads and writes {@code .lzo}. As in hadoop-lzo, it does not split; {@link
 * lzofs.hadoop.SplitLzopCodec} does. Its streams leave a pooled (de)compressor alone.
 */
public class LzopCodec extends LzoCodec {
  public static final String DEFAULT_LZO_EXTENSION = ".lzo";
  public static final byte[] LZO_MAGIC = {(byte) 0x89, 'L', 'Z', 'O', 0, '\r', '\n', 0x1a, '\n'};

  /** In the headers that it writes: the writer's version, and the version that a reader needs. */
  public static final int LZOP_VERSION = 0x1010;

  public static final int LZOP_COMPAT_VERSION = 0x0940;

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
  public Class<? extends Decompressor> getDecompressorType() {
    return LzopDecompressor.class;
  }

  @Override
  public Decompressor createDecompressor() {
    NativeLibrary.load(settings());
    return new LzopDecompressor(DEFAULT_LZO_BUFFER_SIZE);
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
