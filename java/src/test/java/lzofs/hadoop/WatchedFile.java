package lzofs.hadoop;

import java.io.EOFException;
import java.io.IOException;
import java.util.BitSet;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSInputStream;

/** A file in memory that notes what is read of it, and can fail. */
final class WatchedFile extends FSInputStream {
  final BitSet touched = new BitSet();
  long bytesRead;
  int seeksBack;
  int failsFrom = Integer.MAX_VALUE;

  private final byte[] bytes;
  private int position;

  WatchedFile(byte[] bytes) {
    this.bytes = bytes;
  }

  FSDataInputStream open() {
    return new FSDataInputStream(this);
  }

  @Override
  public void seek(long offset) throws IOException {
    if (offset > bytes.length) {
      throw new EOFException("Cannot seek after EOF");
    }
    seeksBack += offset < position ? 1 : 0;
    position = (int) offset;
  }

  @Override
  public long getPos() {
    return position;
  }

  @Override
  public boolean seekToNewSource(long offset) {
    return false;
  }

  @Override
  public int read() throws IOException {
    byte[] one = new byte[1];
    return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
  }

  /** Gives short counts, as a network does. */
  @Override
  public int read(byte[] into, int off, int len) throws IOException {
    if (position >= failsFrom) {
      throw new EOFException("the connection broke");
    }
    int count = Math.min(Math.min(len, 30_000), bytes.length - position);
    System.arraycopy(bytes, position, into, off, count);
    touched.set(position, position + count);
    bytesRead += count;
    position += count;
    return count == 0 && len > 0 ? -1 : count;
  }
}
