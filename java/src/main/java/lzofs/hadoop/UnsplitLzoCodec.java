package lzofs.hadoop;

import com.hadoop.compression.lzo.LzoCodec;

/** Named in {@code io.compression.codecs}, it keeps {@code .lzo_deflate} whole in every format. */
public class UnsplitLzoCodec extends LzoCodec {
  public UnsplitLzoCodec() {}
}
