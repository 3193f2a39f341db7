package lzofs.hadoop;

import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Field;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.PositionedReadable;
import org.apache.hadoop.fs.Seekable;
import org.apache.hadoop.util.Progressable;

/** The compressed bytes, as the native library asks for them. It calls two methods by name. */
final class Source {
  /** Where the streams of HDFS, the local file system, S3A and Azure keep their file's name. */
  private static final List<String> NAME_FIELDS = Arrays.asList("src", "file", "uri", "path");

  private final InputStream in;
  private final String name;

  /** Where offset 0 lies in the stream. */
  private final long base;

  private Progressable task = () -> {};
  private long offset;
  private long bytesRead;

  private Source(InputStream in, String name, long base, long offset) {
    this.in = in;
    this.name = name;
    this.base = base;
    this.offset = offset;
  }

  /** A stream that can seek. {@code name} may be null. */
  static Source ofFile(InputStream in, String name) throws IOException {
    if (!(in instanceof Seekable)) {
      throw new IOException("a split needs a Seekable stream, not " + in.getClass().getName());
    }
    return new Source(in, name, 0, ((Seekable) in).getPos());
  }

  /** Whatever follows the stream's current position. */
  static Source ofRest(InputStream in) throws IOException {
    return new Source(in, null, isFile(in) ? ((Seekable) in).getPos() : 0, 0);
  }

  /** Hadoop ends a task that shows no progress for ten minutes, as in the scan of a huge file. */
  void reportTo(Progressable task) {
    this.task = task;
  }

  boolean isFile() {
    return isFile(in);
  }

  /** A codec's stream is {@code Seekable} too, but its position does not count its own bytes. */
  private static boolean isFile(InputStream in) {
    return in instanceof Seekable && in instanceof PositionedReadable;
  }

  private long position() throws IOException {
    return ((Seekable) in).getPos() - base;
  }

  /** Whether another party has sought or read the file since the last read. */
  boolean hasMoved() throws IOException {
    return isFile() && position() != offset;
  }

  /** Accepts the file's position as the one to go on from, and returns its offset. */
  long follow() throws IOException {
    offset = position();
    return offset;
  }

  /** Lets the next byte count as offset 0. */
  void restart() {
    offset = 0;
  }

  long bytesRead() {
    return bytesRead;
  }

  /** Reads at most {@code len} bytes from {@code from}, and returns how many; 0 past the end. */
  int read(long from, byte[] buffer, int len) throws IOException {
    if (from != offset) {
      // A seek that fails may still have moved the stream.
      offset = -1;
      try {
        ((Seekable) in).seek(base + from);
      } catch (EOFException pastTheEnd) {
        return 0;
      }
      offset = from;
    }
    int count;
    do {
      count = in.read(buffer, 0, Math.min(len, buffer.length));
    } while (count == 0);
    count = Math.max(count, 0);
    offset += count;
    bytesRead += count;
    task.progress();
    return count;
  }

  /** Never an {@code EOFException}, which some callers take for a clean end. */
  void fail(String cause) throws IOException {
    throw new IOException(name() + ": " + cause);
  }

  void close() throws IOException {
    in.close();
  }

  /** Hadoop gives a codec only a stream, and has no interface that says which file that reads. */
  String name() {
    if (name != null) {
      return name;
    }
    InputStream inner = in;
    while (inner instanceof FSDataInputStream) {
      inner = ((FSDataInputStream) inner).getWrappedStream();
    }
    for (Class<?> type = inner.getClass(); type != null; type = type.getSuperclass()) {
      for (Field field : type.getDeclaredFields()) {
        if (type.getName().startsWith("org.apache.hadoop.")
            && NAME_FIELDS.contains(field.getName())) {
          try {
            field.setAccessible(true);
            return String.valueOf(field.get(inner));
          } catch (IllegalAccessException | SecurityException refused) {
            break;
          }
        }
      }
    }
    return "LZO data in a " + inner.getClass().getName();
  }
}
