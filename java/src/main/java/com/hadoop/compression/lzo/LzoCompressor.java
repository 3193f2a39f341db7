package com.hadoop.compression.lzo;

import java.util.Arrays;
import lzofs.hadoop.Encoder;
import lzofs.hadoop.NativeLibrary;
import lzofs.hadoop.Settings;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.compress.Compressor;

/** Makes one bare LZO1X stream of all the input that it has when it is asked for output. */
public class LzoCompressor implements Compressor {
  /** The last is the best compressor, and the others are all the fast one. */
  public enum CompressionStrategy {
    LZO1X_1,
    LZO1X_11,
    LZO1X_12,
    LZO1X_15,
    LZO1X_999
  }

  private int level;
  private int bufferSize;

  /** Made at the first use, since {@code LzopCodec}'s streams never use their compressor. */
  private Encoder encoder;

  private byte[] input = {};
  private int inputLength;
  private int outputPosition;
  private int outputLength;
  private boolean isFinishing;
  private long bytesRead;
  private long bytesWritten;

  /** {@code conf} may be null. */
  public LzoCompressor(Configuration conf) {
    configure(conf);
  }

  public LzoCompressor(CompressionStrategy strategy, int bufferSize) {
    this(Settings.forWriting(strategy.name(), bufferSize));
  }

  private void configure(Configuration conf) {
    Settings settings = new Settings(conf);
    NativeLibrary.load(settings);
    bufferSize = settings.bufferSize();
    if (level != settings.level()) {
      level = settings.level();
      freeEncoder();
    }
  }

  /** How much input it takes before it asks to be emptied. */
  public int bufferSize() {
    return bufferSize;
  }

  @Override
  public void setInput(byte[] bytes, int off, int len) {
    if (len > input.length - inputLength) {
      int doubled = Math.min(2 * input.length, bufferSize);
      input = Arrays.copyOf(input, Math.max(inputLength + len, doubled));
    }
    System.arraycopy(bytes, off, input, inputLength, len);
    inputLength += len;
    bytesRead += len;
  }

  @Override
  public boolean needsInput() {
    return outputPosition == outputLength && inputLength < bufferSize;
  }

  @Override
  public int compress(byte[] bytes, int off, int len) {
    if (outputPosition == outputLength) {
      if (inputLength == 0) {
        return 0;
      }
      if (encoder == null) {
        encoder = Encoder.ofChunks(level);
      }
      outputLength = encoder.encode(input, inputLength);
      outputPosition = inputLength = 0;
    }
    int count = Math.min(len, outputLength - outputPosition);
    System.arraycopy(encoder.output(), outputPosition, bytes, off, count);
    outputPosition += count;
    bytesWritten += count;
    return count;
  }

  @Override
  public void finish() {
    isFinishing = true;
  }

  @Override
  public boolean finished() {
    return isFinishing && inputLength == 0 && outputPosition == outputLength;
  }

  @Override
  public long getBytesRead() {
    return bytesRead;
  }

  @Override
  public long getBytesWritten() {
    return bytesWritten;
  }

  /** LZO1X streams stand alone, so a dictionary is of no use. */
  @Override
  public void setDictionary(byte[] bytes, int off, int len) {}

  @Override
  public void reset() {
    inputLength = outputPosition = outputLength = 0;
    bytesRead = bytesWritten = 0;
    isFinishing = false;
  }

  @Override
  public void reinit(Configuration conf) {
    reset();
    if (conf != null) {
      configure(conf);
    }
  }

  @Override
  public void end() {
    inputLength = outputPosition = outputLength = 0;
    freeEncoder();
  }

  private void freeEncoder() {
    if (encoder != null) {
      encoder.free();
      encoder = null;
    }
  }
}
