package lzofs.hadoop;

import java.io.IOException;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.util.LineReader;

/**
 * Ends lines at LF, CR and CRLF, as Hadoop's reader does. That one looks at each byte in turn,
 * which takes longer than decoding. This one has the native library find all of a piece's line ends
 * at once, and copies the lines from the content's own buffer.
 */
final class FastLineReader extends LineReader {
  private final Content content;

  /** The position of each LF and CR in the current piece. */
  private final char[] ends = new char[Content.BUFFER_SIZE];

  private int endCount;
  private int nextEnd;

  FastLineReader(Content content) {
    super(content, 1);
    this.content = content;
    content.findLineEndsInto(ends);
  }

  /** Always consumes a whole line, of which it keeps at most {@code maxLength} bytes. */
  @Override
  public int readLine(Text line, int maxLength, int maxBytesToConsume) throws IOException {
    // The usual line, in few enough instructions for the JIT to inline them.
    if (nextEnd < endCount) {
      int from = content.position;
      int len = ends[nextEnd] - from;
      if (content.buffer[from + len] == '\n' && len <= maxLength) {
        line.set(content.buffer, from, len);
        nextEnd++;
        content.position = from + len + 1;
        return len + 1;
      }
    }
    return readAnyLine(line, maxLength);
  }

  private int readAnyLine(Text line, int maxLength) throws IOException {
    long before = content.consumed();
    line.clear();
    while (fill()) {
      int from = content.position;
      int to = nextEnd < endCount ? ends[nextEnd] : content.limit;
      line.append(content.buffer, from, Math.min(to - from, maxLength - line.getLength()));
      content.position = to;
      if (to < content.limit) {
        if (passEnd() == '\r' && fill() && content.buffer[content.position] == '\n') {
          passEnd();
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

  private byte passEnd() {
    nextEnd++;
    return content.buffer[content.position++];
  }

  private boolean fill() throws IOException {
    if (content.position < content.limit) {
      return true;
    }
    if (!content.fill()) {
      return false;
    }
    endCount = content.lineEndCount();
    nextEnd = 0;
    return true;
  }
}
