package lzofs.hadoop;

import java.io.IOException;

/**
 * Walks and decodes a file's blocks. It keeps no reference to Java: each call gets the {@link
 * Source}, and pulls from it what it needs.
 */
public final class Decoder extends NativeObject {
  /** How many line ends the last {@link #read} found. */
  int lineEndCount;

  private Decoder(long id) {
    super(id);
  }

  /** Reads one block at a time, and only on demand. */
  static Decoder ofStream(Settings settings) {
    return new Decoder(openStream(settings.allowedEndings()));
  }

  /** For the blocks from offset {@code start} on. Another reader starts at {@code end}. */
  static Decoder ofSplit(long start, long end, Settings settings) {
    return new Decoder(openSplit(start, end, settings.mustScan(), settings.allowedEndings()));
  }

  private static native long openStream(int allowedEndings);

  private static native long openSplit(long start, long end, boolean mustScan, int allowedEndings);

  /** Reads up to the first block. */
  native void readHeader(long id, Source source, byte[] buffer) throws IOException;

  /**
   * Puts content of one block into {@code target}, and returns how much; 0 at the end. The source's
   * bytes pass through {@code buffer}. Unless it is null, {@code lineEnds} gets the position of
   * each LF and CR.
   */
  int read(Source source, byte[] buffer, byte[] target, int off, int len, char[] lineEnds)
      throws IOException {
    long counts = read(id, source, buffer, target, off, len, lineEnds);
    lineEndCount = (int) (counts >> 32);
    return (int) counts;
  }

  private native long read(
      long id, Source source, byte[] buffer, byte[] target, int off, int len, char[] lineEnds)
      throws IOException;

  /** In the file, of the block that was read last. */
  native long blockOffset(long id);

  /** Drops all that it holds, and goes on with the block at {@code offset}, or the header at 0. */
  native void moveTo(long id, long offset);

  /** The oddities of a file that has been read to its end, or else nothing. */
  native String warnings(long id);

  /** The content of one bare LZO1X stream. */
  public static native byte[] decodeChunk(byte[] chunk) throws IOException;

  /** The bytes of the file's {@code .lzo.index}; null for LzoCodec's framing, which has none. */
  static native byte[] index(Source source, byte[] buffer, int allowedEndings) throws IOException;

  /**
   * Whether a {@code .lzo} file's last block starts at {@code offset}; for -1, whether it has none.
   */
  static native boolean isLastBlock(Source source, byte[] buffer, long offset, int allowedEndings)
      throws IOException;
}
