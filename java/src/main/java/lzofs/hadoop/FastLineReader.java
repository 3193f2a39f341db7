package lzofs.hadoop;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.util.LineReader;

/**
 * Ends lines at LF, CR and CRLF, as Hadoop's reader does. That one looks at each byte in turn,
 * which takes longer than decoding. This one looks at eight at a time, in the content's own buffer.
 */
final class FastLineReader extends LineReader {
  private static final long ONES = 0x0101010101010101L;

  private final Content content;
  private final ByteBuffer words;

  FastLineReader(Content content) {
    super(content, 1);
    this.content = content;
    words = ByteBuffer.wrap(content.buffer).order(ByteOrder.LITTLE_ENDIAN);
  }

  /** Always consumes a whole line, of which it keeps at most {@code maxLength} bytes. */
  @Override
  public int readLine(Text line, int maxLength, int maxBytesToConsume) throws IOException {
    long before = content.consumed();
    line.clear();
    while (content.fill()) {
      int from = content.position;
      int to = findLineEnd(from, content.limit);
      line.append(content.buffer, from, Math.min(to - from, maxLength - line.getLength()));
      content.position = to;
      if (to < content.limit) {
        boolean isCr = content.buffer[content.position++] == '\r';
        if (isCr && content.fill() && content.buffer[content.position] == '\n') {
          content.position++;
        }
        break;
      }
    }
    long size = content.consumed() - before;
    if (size > Integer.MAX_VALUE) {
      throw new IOException("Too many bytes before newline: " + size);
    }
    return (int) size;
  }

  /** The first LF or CR from {@code at} on, or else {@code limit}. */
  private int findLineEnd(int at, int limit) {
    for (; at <= limit - Long.BYTES; at += Long.BYTES) {
      long word = words.getLong(at);
      long found = markZeros(word ^ ONES * '\n') | markZeros(word ^ ONES * '\r');
      if (found != 0) {
        return at + Long.numberOfTrailingZeros(found) / Byte.SIZE;
      }
    }
    while (at < limit && content.buffer[at] != '\n' && content.buffer[at] != '\r') {
      at++;
    }
    return at;
  }

  /** Sets the top bit of the lowest zero byte, of none below it, and perhaps of some above. */
  private static long markZeros(long word) {
    return (word - ONES) & ~word & ONES << 7;
  }
}
