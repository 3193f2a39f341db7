package org.apache.hadoop.io.compress;

/** The name that the codec had inside Hadoop, which old SequenceFiles and settings still hold. */
public class LzoCodec extends com.hadoop.compression.lzo.LzoCodec {
  public LzoCodec() {}
}
