package lzofs.hadoop;

import java.io.IOException;
import java.io.InputStream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The decoded bytes of a stream or of a split. They arrive in pieces, each from one block.
 *
 * <p>A block belongs to the split with {@code start <= offset < end}, as in hadoop-lzo. The content
 * of a split begins with its first block and runs on to the end of the file, since its last line
 * may.
 */
public final class Content extends InputStream {
  /** Small enough to stay in the CPU's cache, and for a position in it to fit in a char. */
  static final int BUFFER_SIZE = 64 << 10;

  /** A read of this much or more bypasses the buffer. */
  private static final int LARGE_READ = 8 << 10;

  /** From this size on, a file would have filled two of the usual splits. */
  private static final long WORTH_SPLITTING = 256 << 20;

  /** The current piece is the bytes from {@code position} to {@code limit}. */
  final byte[] buffer = new byte[BUFFER_SIZE];

  int position;
  int limit;

  private final Source source;
  private final Decoder decoder;
  private final long start;
  private final long end;
  private final Settings settings;

  private char[] lineEnds;
  private boolean wasSought;
  private boolean followsSeeks;
  private boolean hasEnded;
  private boolean isClosed;
  private IOException failure;
  private long blockOffset;

  /** Content before the current piece. */
  private long passed;

  private long ownLength = Long.MAX_VALUE;

  private Content(Source source, Decoder decoder, long start, long end, Settings settings) {
    this.source = source;
    this.decoder = decoder;
    this.start = start;
    this.end = end;
    this.settings = settings;
  }

  /** Reads nothing yet: a SequenceFile makes its streams before it has any bytes for them. */
  static Content ofStream(InputStream in, Settings settings) throws IOException {
    NativeLibrary.load(settings);
    return new Content(Source.ofRest(in), Decoder.ofStream(settings), 0, Long.MAX_VALUE, settings);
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
    Source source = Source.ofFile(in, name);
    if (start > 0 && settings.delimiterOverlapsItself()) {
      source.fail(
          String.format(
              "%s can overlap itself, so a split cannot tell where its first record starts. Keep"
                  + " the file whole: name no Split codec in %s",
              Settings.DELIMITER, Settings.CODECS));
    }
    NativeLibrary.load(settings);
    return new Content(source, Decoder.ofSplit(start, end, settings), start, end, settings);
  }

  /** From now on, {@link #fill} puts the position of each LF and CR of a new piece there. */
  void findLineEndsInto(char[] lineEnds) {
    this.lineEnds = lineEnds;
  }

  int lineEndCount() {
    return decoder.lineEndCount;
  }

  /** Gets another piece if this one is used up. Returns false at the end. */
  boolean fill() throws IOException {
    if (position >= limit) {
      limit = nextPiece(buffer, 0, buffer.length);
    }
    return position < limit;
  }

  /** Returns the piece's length; 0 at the end. After a failure it fails again. */
  private int nextPiece(byte[] target, int off, int len) throws IOException {
    if (failure != null) {
      throw failure;
    }
    try {
      return decodePiece(target, off, len);
    } catch (IOException cause) {
      failure = cause;
      throw cause;
    } catch (RuntimeException | Error cause) {
      failure = new IOException("an earlier read failed", cause);
      throw cause;
    }
  }

  private int decodePiece(byte[] target, int off, int len) throws IOException {
    if (isClosed) {
      throw new IOException("the stream is closed");
    }
    if (followsSeeks && source.hasMoved()) {
      resetState();
    }
    passed += limit;
    position = limit = 0;
    if (hasEnded) {
      return 0;
    }
    int count = decoder.read(source, buffer, target, off, len, lineEnds);
    if (count == 0) {
      hasEnded = true;
      logWarnings();
      return 0;
    }
    blockOffset = decoder.blockOffset(decoder.id);
    if (blockOffset >= end && passed < ownLength) {
      ownLength = passed;
      // A later split in which no block starts has nothing to do, not even a line to finish.
      hasEnded = start > 0 && passed == 0;
    }
    return hasEnded ? 0 : count;
  }

  private void logWarnings() {
    if (!source.isFile()) {
      return;
    }
    Logger log = LoggerFactory.getLogger(Content.class);
    String warnings = decoder.warnings(decoder.id);
    if (!warnings.isEmpty()) {
      log.warn("{}: {}", source.name(), warnings);
    }
    boolean wasReadWhole = start == 0 && !wasSought && ownLength == Long.MAX_VALUE;
    if (wasReadWhole
        && source.bytesRead() >= WORTH_SPLITTING
        && !settings.namesOwnCodec()
        && !settings.keepsFilesWhole()) {
      log.warn(
          "{}: one reader took all {} MiB. Hadoop's text formats and Spark's readers split such a"
              + " file under {}=lzofs.hadoop.SplitLzopCodec,lzofs.hadoop.SplitLzoCodec",
          source.name(),
          source.bytesRead() >> 20,
          Settings.CODECS);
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
      wasSought = true;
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
    if (position >= limit && len >= LARGE_READ) {
      int count = nextPiece(bytes, off, len);
      passed += count;
      return count == 0 ? -1 : count;
    }
    if (!fill()) {
      return -1;
    }
    int count = Math.min(len, limit - position);
    System.arraycopy(buffer, position, bytes, off, count);
    position += count;
    return count;
  }

  /** What can be read with no further piece. */
  int buffered() {
    return Math.max(limit - position, 0);
  }

  /** As in Hadoop's own codecs, 0 only at the end: some callers read while this is positive. */
  @Override
  public int available() {
    return hasEnded || isClosed ? 0 : Math.max(buffered(), 1);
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
