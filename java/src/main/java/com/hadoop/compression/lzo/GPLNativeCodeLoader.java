package com.hadoop.compression.lzo;

/** Programs ask this before they use LZO. */
public class GPLNativeCodeLoader {
  public GPLNativeCodeLoader() {}

  public static boolean isNativeCodeLoaded() {
    return LzoCodec.isNativeLzoLoaded(null);
  }
}
