package com.hadoop.compression.lzo;

import org.apache.hadoop.conf.Configuration;

/** Tells files apart by their names, for input formats that list LZO files themselves. */
public abstract class LzoInputFormatCommon {
  public static final String IGNORE_NONLZO_KEY = "lzo.text.input.format.ignore.nonlzo";
  public static final boolean DEFAULT_IGNORE_NONLZO = true;
  public static final String FULL_LZO_INDEX_SUFFIX =
      LzopCodec.DEFAULT_LZO_EXTENSION + LzoIndex.LZO_INDEX_SUFFIX;

  public LzoInputFormatCommon() {}

  public static boolean getIgnoreNonLzoProperty(Configuration conf) {
    return conf.getBoolean(IGNORE_NONLZO_KEY, DEFAULT_IGNORE_NONLZO);
  }

  /** False for {@code .lzo_deflate}, which callers cannot give to {@link LzopCodec}. */
  public static boolean isLzoFile(String name) {
    return name.endsWith(LzopCodec.DEFAULT_LZO_EXTENSION);
  }

  public static boolean isLzoIndexFile(String name) {
    return name.endsWith(FULL_LZO_INDEX_SUFFIX);
  }
}
