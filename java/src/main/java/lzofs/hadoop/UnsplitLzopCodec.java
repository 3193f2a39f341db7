package lzofs.hadoop;

import com.hadoop.compression.lzo.LzopCodec;

/**
 * Named in {@code io.compression.codecs}, it makes the two LZO input formats split a {@code .lzo}
 * only at its index, as hadoop-lzo does.
 */
public class UnsplitLzopCodec extends LzopCodec {
  public UnsplitLzopCodec() {}
}
