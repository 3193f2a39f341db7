package com.hadoop.compression.lzo;

import java.io.IOException;
import java.io.InputStream;
import lzofs.hadoop.Content;
import lzofs.hadoop.ContentStream;
import lzofs.hadoop.Settings;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.compress.Decompressor;

/**
 * The content of a {@code .lzo} stream. It reads exactly the header when it is made, and then one
 * block at a time, so a caller may seek the file underneath to a block and watch its position.
 */
public class LzopInputStream extends ContentStream {
  /** {@code conf} may be null. */
  public LzopInputStream(InputStream in, Configuration conf) throws IOException {
    super(in, Content.ofLzopStream(in, new Settings(conf)));
  }

  /** Needs neither the decompressor nor the size, and reads blocks of any size. */
  public LzopInputStream(InputStream in, Decompressor decompressor, int bufferSize)
      throws IOException {
    this(in, null);
  }

  public long getCompressedBytesRead() {
    return content.compressedBytesRead();
  }
}
