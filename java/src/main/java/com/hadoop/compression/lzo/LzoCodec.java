package com.hadoop.compression.lzo;

import java.io.IOException;
import java.io.InputStream;
import lzofs.hadoop.NativeLibrary;
import lzofs.hadoop.Settings;
import lzofs.hadoop.SplitStream;
import lzofs.hadoop.UnsplitLzoCodec;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.compress.Decompressor;
import org.apache.hadoop.io.compress.SplitCompressionInputStream;
import org.apache.hadoop.io.compress.SplittableCompressionCodec;

/**
 * Reads, splits and writes {@code .lzo_deflate}, and serves SequenceFiles, map output and Parquet.
 */
public class LzoCodec extends UnsplitLzoCodec implements SplittableCompressionCodec {
  public LzoCodec() {}

  /** Loads the jar's own library if need be, and logs why if it cannot. */
  public static boolean isNativeLzoLoaded(Configuration conf) {
    return NativeLibrary.canLoad(new Settings(conf));
  }

  @Override
  public SplitCompressionInputStream createInputStream(
      InputStream seekableIn, Decompressor decompressor, long start, long end, READ_MODE readMode)
      throws IOException {
    settings().checkDecompressor();
    return new SplitStream(seekableIn, start, end, settings());
  }
}
