package lzofs.hadoop;

import java.io.IOException;
import java.io.InputStream;
import org.slf4j.LoggerFactory;

/**
 * The decoded bytes of a stream or of a split. They arrive in pieces, each from one block.
 *
 * <p>A block belongs to the split with {@code start < offset <= end}, and the first split also owns
 * offset 0. The content of a split begins with its first block and runs on to the end of the file,
 * since its last line may.
 */
public final class Content extends InputStream {
  /** Small enough to stay in the CPU's cache, and for a position in it to fit in a char. */
  static final int BUFFER_SIZE = 64 << 10;

  /** The current piece is the bytes from {@code position} to {@code limit}. */
  final byte[] buffer = new byte[BUFFER_SIZE];

  int position;
  int limit;

  private final Source source;
  private final Decoder decoder;
  private final long start;
  private final long end;

  private boolean followsSeeks;
  private boolean hasEnded;
  private boolean isClosed;
  private IOException failure;
  private long blockOffset;

  /** Content before the current piece. */
  private long passed;

  private long ownLength = Long.MAX_VALUE;

  private Content(Source source, long start, long end, Settings settings) {
    NativeLibrary.load(settings);
    this.source = source;
    this.start = start;
    this.end = Math.min(end, Long.MAX_VALUE - 1);
    this.decoder = new Decoder(start == 0 ? 0 : start + 1, this.end + 1, settings);
  }

  /** Reads nothing yet: a SequenceFile makes its streams before it has any bytes for them. */
  static Content ofStream(InputStream in, Settings settings) throws IOException {
    return new Content(Source.ofRest(in), 0, Long.MAX_VALUE, settings);
  }

  /**
   * Reads exactly the header now, and later exactly one block at a time. elephant-bird relies on
   * that: it seeks the file underneath to a block, and watches the file's position.
   */
  public static Content ofLzopStream(InputStream in, Settings settings) throws IOException {
    Content content = ofStream(in, settings);
    content.followsSeeks = content.source.isFile();
    try {
      content.decoder.readHeader(content.decoder.id, content.source, content.buffer);
    } catch (IOException failure) {
      content.decoder.free();
      throw failure;
    }
    return content;
  }

  /** {@code name} is for messages, and may be null. */
  static Content ofSplit(InputStream in, String name, long start, long end, Settings settings)
      throws IOException {
    return new Content(Source.ofFile(in, name), start, end, settings);
  }

  /** Gets another piece if this one is used up. Returns false at the end. */
  boolean fill() throws IOException {
    if (position < limit) {
      return true;
    }
    if (failure != null) {
      throw failure;
    }
    try {
      return nextPiece();
    } catch (IOException cause) {
      failure = cause;
      throw cause;
    } catch (RuntimeException | Error cause) {
      failure = new IOException("an earlier read failed", cause);
      throw cause;
    }
  }

  private boolean nextPiece() throws IOException {
    if (isClosed) {
      throw new IOException("the stream is closed");
    }
    if (followsSeeks && source.hasMoved()) {
      resetState();
    }
    if (hasEnded) {
      return false;
    }
    passed += limit;
    position = limit = 0;
    limit = decoder.read(decoder.id, source, buffer);
    if (limit == 0) {
      hasEnded = true;
      logWarnings();
      return false;
    }
    blockOffset = decoder.blockOffset(decoder.id);
    if (blockOffset > end && passed < ownLength) {
      ownLength = passed;
      // A later split in which no block starts has nothing to do, not even a line to finish.
      if (start > 0 && passed == 0) {
        hasEnded = true;
        limit = 0;
      }
    }
    return !hasEnded;
  }

  private void logWarnings() {
    String warnings = source.isFile() ? decoder.warnings(decoder.id) : "";
    if (!warnings.isEmpty()) {
      LoggerFactory.getLogger(Content.class).warn("{}: {}", source.name(), warnings);
    }
  }

  /** In the file, of the block that the current piece is from. */
  long blockOffset() {
    return blockOffset;
  }

  /** How much content has been read. */
  long consumed() {
    return passed + position;
  }

  /** How much content the split's own blocks hold; unbounded until a later block has been seen. */
  long ownLength() {
    return ownLength;
  }

  public long compressedBytesRead() {
    return source.bytesRead();
  }

  /** Forgets what has been read, because the stream underneath was refilled or sought. */
  public void resetState() throws IOException {
    position = limit = 0;
    hasEnded = false;
    failure = null;
    if (followsSeeks) {
      decoder.moveTo(decoder.id, source.follow());
    } else {
      source.restart();
      decoder.moveTo(decoder.id, 0);
    }
  }

  @Override
  public int read() throws IOException {
    return fill() ? buffer[position++] & 0xff : -1;
  }

  @Override
  public int read(byte[] bytes, int off, int len) throws IOException {
    if (off < 0 || len < 0 || len > bytes.length - off) {
      throw new IndexOutOfBoundsException();
    }
    if (len == 0) {
      return 0;
    }
    if (!fill()) {
      return -1;
    }
    int count = Math.min(len, limit - position);
    System.arraycopy(buffer, position, bytes, off, count);
    position += count;
    return count;
  }

  /** As in Hadoop's own codecs, 0 only at the end: some callers read while this is positive. */
  @Override
  public int available() {
    return hasEnded || isClosed ? 0 : Math.max(limit - position, 1);
  }

  @Override
  public void close() throws IOException {
    if (!isClosed) {
      isClosed = true;
      limit = 0;
      decoder.free();
      source.close();
    }
  }
}
