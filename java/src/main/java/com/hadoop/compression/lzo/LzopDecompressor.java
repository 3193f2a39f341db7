package com.hadoop.compression.lzo;

/** What callers of {@link LzopInputStream}'s constructor make. That stream decodes by itself. */
public class LzopDecompressor extends LzoDecompressor {
  /** The size limits nothing. */
  public LzopDecompressor(int bufferSize) {}
}
