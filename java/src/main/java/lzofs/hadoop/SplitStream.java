package lzofs.hadoop;

import java.io.IOException;
import java.io.InputStream;
import org.apache.hadoop.io.compress.SplitCompressionInputStream;

/**
 * A split at any offsets, for Hadoop's own {@code LineRecordReader}.
 *
 * <p>That reader throws away one line unless it starts at 0, and then reads lines while {@link
 * #getPos} is at most its end. Each line is read once only under these rules:
 *
 * <ul>
 *   <li>The start and the end stay as given, and {@link Content} says which blocks they own.
 *   <li>The position is the start before any read, and then one past the offset of the block last
 *       served, so that it passes the end with the first block of the next split.
 *   <li>No read returns bytes from both sides of the end.
 *   <li>Reading goes on past the end, since the last line may run through several blocks.
 *   <li>A later split in which no block starts is empty.
 * </ul>
 *
 * <p>Before Hadoop 3.3.5 the reader has a fault (HADOOP-18321): once any read has ended inside a
 * delimiter, or after a bare CR, it takes one line too many from the next split. So a read goes on
 * until it is out of the delimiter, except at the split's end, where the reader needs to see that.
 */
public final class SplitStream extends SplitCompressionInputStream {
  private static final byte[] CRLF = {'\r', '\n'};

  private final Content content;
  private final byte[] delimiter;
  private long position;

  public SplitStream(InputStream in, long start, long end, Settings settings) throws IOException {
    super(in, start, end);
    content = Content.ofSplit(in, null, start, end, settings);
    byte[] custom = settings.delimiter();
    delimiter = custom == null ? CRLF : custom;
    position = start;
  }

  @Override
  public long getPos() {
    return position;
  }

  @Override
  public int read() throws IOException {
    int next = content.read();
    notePosition();
    return next;
  }

  @Override
  public int read(byte[] bytes, int off, int len) throws IOException {
    // The last eighth is kept for getting out of a delimiter.
    int count = content.read(bytes, off, len - len / 8);
    notePosition();
    while (count > 0 && count < len && endsInDelimiter(bytes, off, off + count) && canGoOn()) {
      bytes[off + count++] = (byte) read();
    }
    return count;
  }

  private void notePosition() {
    position = Math.max(position, content.blockOffset() + 1);
  }

  private boolean canGoOn() throws IOException {
    return content.fill() && content.consumed() != content.ownLength();
  }

  private boolean endsInDelimiter(byte[] bytes, int from, int to) {
    for (int len = 1; len < delimiter.length && len <= to - from; len++) {
      int same = 0;
      while (same < len && bytes[to - len + same] == delimiter[same]) {
        same++;
      }
      if (same == len) {
        return true;
      }
    }
    return false;
  }

  /**
   * {@code InputStreamReader} reads on while this is positive. It must not run into the next
   * split's block early, since its caller, such as spark-xml, stops by the position.
   */
  @Override
  public int available() {
    return content.consumed() == content.ownLength() ? 0 : content.buffered();
  }

  @Override
  public void resetState() throws IOException {
    throw new IOException("the stream of a split cannot be reset; open another");
  }

  @Override
  public void close() throws IOException {
    content.close();
  }
}
