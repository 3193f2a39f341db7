package com.hadoop.compression.lzo;

import java.io.IOException;
import java.util.Arrays;
import lzofs.hadoop.Decoder;
import lzofs.hadoop.NativeLibrary;
import lzofs.hadoop.Settings;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.compress.Decompressor;

/** Decodes bare LZO1X streams, one for each call of {@link #setInput}. It has no native memory. */
public class LzoDecompressor implements Decompressor {
  /** Both are the one decoder, which checks every bound. */
  public enum CompressionStrategy {
    LZO1X,
    LZO1X_SAFE
  }

  private byte[] input;
  private byte[] output;
  private int outputPosition;

  public LzoDecompressor() {
    this(null);
  }

  /** {@code conf} may be null. */
  public LzoDecompressor(Configuration conf) {
    Settings settings = new Settings(conf);
    settings.checkDecompressor();
    NativeLibrary.load(settings);
  }

  @Override
  public void setInput(byte[] bytes, int off, int len) {
    input = len == 0 ? null : Arrays.copyOfRange(bytes, off, off + len);
  }

  private boolean hasOutput() {
    return output != null && outputPosition < output.length;
  }

  @Override
  public boolean needsInput() {
    return input == null && !hasOutput();
  }

  @Override
  public int decompress(byte[] bytes, int off, int len) throws IOException {
    if (!hasOutput()) {
      if (input == null) {
        return 0;
      }
      output = Decoder.decodeChunk(input);
      outputPosition = 0;
      input = null;
    }
    int count = Math.min(len, output.length - outputPosition);
    System.arraycopy(output, outputPosition, bytes, off, count);
    outputPosition += count;
    return count;
  }

  @Override
  public boolean finished() {
    return output != null && needsInput();
  }

  @Override
  public int getRemaining() {
    return 0;
  }

  @Override
  public boolean needsDictionary() {
    return false;
  }

  @Override
  public void setDictionary(byte[] bytes, int off, int len) {}

  @Override
  public void reset() {
    input = output = null;
  }

  @Override
  public void end() {
    reset();
  }
}
