package lzofs.hadoop;

import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.util.LineReader;
import org.slf4j.LoggerFactory;

/**
 * The lines of one split, for the record readers of both APIs.
 *
 * <p>A later split throws away all up to its first delimiter. So a line belongs to the split whose
 * blocks hold the start of the delimiter before it. Of a CRLF only the LF counts, since that alone
 * ends a line for the next split.
 */
public final class SplitLines implements Closeable {
  private static final byte[] BYTE_ORDER_MARK = {(byte) 0xef, (byte) 0xbb, (byte) 0xbf};

  private final Content content;
  private final LineReader reader;
  private final long start;
  private final long end;
  private final int delimiterLength;
  private final int maxLength;
  private final boolean isIndex;

  /** Content up to the next line. */
  private long consumed;

  public SplitLines(Configuration conf, Path file, long start, long length) throws IOException {
    Settings settings = new Settings(conf);
    byte[] delimiter = settings.delimiter();
    this.start = start;
    end = start + length;
    delimiterLength = delimiter == null ? 1 : delimiter.length;
    maxLength = settings.maxLineLength();
    NativeLibrary.load(settings);
    InputStream in = file.getFileSystem(conf).open(file);
    // Hive's Combine format lists the files itself, and hands over indexes too.
    isIndex = LzoFiles.isIndex(file);
    try {
      content = Content.ofSplit(in, file.toString(), start, end, settings);
    } catch (IOException failure) {
      IOUtils.closeStream(in);
      throw failure;
    }
    reader =
        delimiter == null
            ? new FastLineReader(content)
            : new LineReader(content, Content.BUFFER_SIZE, delimiter);
    try {
      if (start > 0 && !isIndex) {
        consumed = reader.readLine(new Text(), 0, Integer.MAX_VALUE);
      }
    } catch (IOException failure) {
      IOUtils.closeStream(content);
      throw failure;
    }
  }

  public boolean next(LongWritable key, Text line) throws IOException {
    while (!isIndex && consumed - delimiterLength < content.ownLength()) {
      long position = position();
      // The mark does not count towards the limit.
      int limit = position == 0 ? (int) Math.min(3L + maxLength, Integer.MAX_VALUE) : maxLength;
      int size = reader.readLine(line, limit, Integer.MAX_VALUE);
      consumed += size;
      if (position == 0) {
        size -= dropByteOrderMark(line);
      }
      if (size == 0) {
        return false;
      }
      if (size < maxLength) {
        key.set(position);
        return true;
      }
      LoggerFactory.getLogger(SplitLines.class).info("Skipped a line of {} bytes", size);
    }
    return false;
  }

  /** Returns how many bytes it dropped. */
  private static int dropByteOrderMark(Text line) {
    int len = BYTE_ORDER_MARK.length;
    if (line.getLength() < len
        || !Arrays.equals(Arrays.copyOf(line.getBytes(), len), BYTE_ORDER_MARK)) {
      return 0;
    }
    line.set(line.getBytes(), len, line.getLength() - len);
    return len;
  }

  /** The next line's key. It is 0 only before a file's first line, where Hive skips a header. */
  public long position() {
    return start + consumed;
  }

  public long filePosition() {
    return Math.max(start, content.blockOffset());
  }

  public float progress() {
    return Math.min((filePosition() - start) / (float) Math.max(end - start, 1), 1);
  }

  @Override
  public void close() throws IOException {
    content.close();
  }
}
