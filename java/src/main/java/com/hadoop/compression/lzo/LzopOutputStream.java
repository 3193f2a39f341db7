package com.hadoop.compression.lzo;

import java.io.DataOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import lzofs.hadoop.Encoder;
import lzofs.hadoop.NativeLibrary;
import lzofs.hadoop.Settings;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.io.compress.CompressionOutputStream;
import org.apache.hadoop.io.compress.Compressor;

/**
 * Writes {@code .lzo} that lzop and hadoop-lzo read.
 *
 * <p>Callers mean two things by {@link #finish}. Flume calls it after each batch and writes on. Its
 * file must stay one member, because hadoop-lzo drops all later ones, so in a file only {@link
 * #close} writes the end marker. SequenceFiles and map output call it after each piece that will be
 * read alone, and never close, so in any other stream it ends a member.
 */
public class LzopOutputStream extends CompressionOutputStream {
  private final DataOutputStream index;
  private final boolean isOneMember;
  private final int level;
  private final byte[] block;

  /** Freed by {@link #finish}, since map output never closes its streams. */
  private Encoder encoder;

  private int blockLength;
  private long offset;
  private boolean isInMember;
  private boolean isFinished;
  private boolean isClosed;

  /** After a write has failed, no end marker may make the rest pass for a whole file. */
  private boolean isBroken;

  /** {@code index} gets the file's {@code .lzo.index}. It and {@code conf} may be null. */
  public LzopOutputStream(OutputStream out, DataOutputStream index, Configuration conf)
      throws IOException {
    super(out);
    Settings settings = new Settings(conf);
    NativeLibrary.load(settings);
    this.index = index;
    isOneMember = index != null || out instanceof FSDataOutputStream;
    level = settings.level();
    block = new byte[settings.bufferSize()];
    if (isOneMember) {
      startMember();
    }
  }

  /** Does not need the compressor. */
  public LzopOutputStream(
      OutputStream out,
      Compressor compressor,
      int bufferSize,
      LzoCompressor.CompressionStrategy strategy)
      throws IOException {
    this(out, null, compressor, bufferSize, strategy);
  }

  /** The same with an index, which may be null. */
  public LzopOutputStream(
      OutputStream out,
      DataOutputStream index,
      Compressor compressor,
      int bufferSize,
      LzoCompressor.CompressionStrategy strategy)
      throws IOException {
    this(out, index, Settings.forWriting(strategy.name(), bufferSize));
  }

  @Override
  public void write(int value) throws IOException {
    makeRoom();
    block[blockLength++] = (byte) value;
  }

  @Override
  public void write(byte[] bytes, int off, int len) throws IOException {
    if (off < 0 || len < 0 || len > bytes.length - off) {
      throw new IndexOutOfBoundsException();
    }
    while (len > 0) {
      makeRoom();
      int count = Math.min(len, block.length - blockLength);
      System.arraycopy(bytes, off, block, blockLength, count);
      blockLength += count;
      off += count;
      len -= count;
    }
  }

  private void makeRoom() throws IOException {
    if (isFinished || isClosed) {
      throw new IOException("write beyond end of stream");
    }
    if (blockLength == block.length) {
      writeBlock();
    }
  }

  private void startMember() throws IOException {
    if (!isInMember) {
      byte[] header = Encoder.lzopHeader(level);
      emit(header, header.length);
      isInMember = true;
    }
  }

  private void writeBlock() throws IOException {
    startMember();
    if (blockLength > 0) {
      if (encoder == null) {
        encoder = Encoder.ofLzopBlocks(level);
      }
      long blockOffset = offset;
      int len = encoder.encode(block, blockLength);
      emit(encoder.output(), len);
      blockLength = 0;
      if (index != null) {
        index.writeLong(blockOffset);
      }
    }
  }

  private void endMember() throws IOException {
    if (isInMember) {
      byte[] marker = Encoder.lzopEndMarker();
      emit(marker, marker.length);
      isInMember = false;
    }
  }

  private void emit(byte[] bytes, int len) throws IOException {
    if (isBroken) {
      throw new IOException("an earlier write failed in the middle of a block");
    }
    isBroken = true;
    out.write(bytes, 0, len);
    isBroken = false;
    offset += len;
  }

  @Override
  public void finish() throws IOException {
    if (!isFinished && !isClosed) {
      writeBlock();
      if (!isOneMember) {
        endMember();
      }
      isFinished = true;
      freeEncoder();
    }
  }

  private void freeEncoder() {
    if (encoder != null) {
      encoder.free();
      encoder = null;
    }
  }

  /** Allows writing after {@link #finish}. */
  @Override
  public void resetState() {
    isFinished = false;
  }

  @Override
  @SuppressWarnings("try") // The resources are named only to be closed, whatever else fails.
  public void close() throws IOException {
    if (isClosed) {
      return;
    }
    try (OutputStream closedLast = index;
        OutputStream closedFirst = out) {
      finish();
      endMember();
    } finally {
      isClosed = true;
      freeEncoder();
    }
  }
}
