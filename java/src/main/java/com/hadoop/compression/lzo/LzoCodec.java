package com.hadoop.compression.lzo;

import lzofs.hadoop.BaseCodec;
import lzofs.hadoop.NativeLibrary;
import lzofs.hadoop.Settings;
import org.apache.hadoop.conf.Configuration;

/**
 * Reads and writes {@code .lzo_deflate}, and serves SequenceFiles, map output and Parquet. As in
 * hadoop-lzo, it does not split; {@link lzofs.hadoop.SplitLzoCodec} does.
 */
public class LzoCodec extends BaseCodec {
  public static final String LZO_COMPRESSOR_KEY = "io.compression.codec.lzo.compressor";
  public static final String LZO_DECOMPRESSOR_KEY = "io.compression.codec.lzo.decompressor";
  public static final String LZO_COMPRESSION_LEVEL_KEY =
      "io.compression.codec.lzo.compression.level";
  public static final String LZO_BUFFER_SIZE_KEY = "io.compression.codec.lzo.buffersize";
  public static final int DEFAULT_LZO_BUFFER_SIZE = 256 << 10;
  public static final int MAX_BLOCK_SIZE = 64 << 20;
  public static final int UNDEFINED_COMPRESSION_LEVEL = -999;

  public LzoCodec() {}

  /** Loads the jar's own library if need be, and logs why if it cannot. */
  public static boolean isNativeLzoLoaded(Configuration conf) {
    return NativeLibrary.canLoad(new Settings(conf));
  }

  public static void setCompressionStrategy(
      Configuration conf, LzoCompressor.CompressionStrategy strategy) {
    conf.set(LZO_COMPRESSOR_KEY, strategy.name());
  }

  public static void setDecompressionStrategy(
      Configuration conf, LzoDecompressor.CompressionStrategy strategy) {
    conf.set(LZO_DECOMPRESSOR_KEY, strategy.name());
  }

  public static void setCompressionLevel(Configuration conf, int level) {
    conf.setInt(LZO_COMPRESSION_LEVEL_KEY, level);
  }

  public static void setBufferSize(Configuration conf, int bufferSize) {
    conf.setInt(LZO_BUFFER_SIZE_KEY, bufferSize);
  }
}
