package lzofs.hadoop;

import java.io.IOException;

/**
 * Walks and decodes a file's blocks. It keeps no reference to Java: each call gets the {@link
 * Source}, and pulls from it what it needs.
 */
public final class Decoder extends NativeObject {
  /** For the blocks from offset {@code from} on. Another reader starts at {@code nextFrom}. */
  Decoder(long from, long nextFrom, Settings settings) {
    super(openDecoder(from, nextFrom, settings.mustScan(), settings.allowsTruncated()));
  }

  private static native long openDecoder(
      long from, long nextFrom, boolean mustScan, boolean allowsTruncated);

  /** Reads up to the first block. */
  native void readHeader(long id, Source source, byte[] buffer) throws IOException;

  /** Fills {@code buffer} with content of one block, and returns how much; 0 at the end. */
  native int read(long id, Source source, byte[] buffer) throws IOException;

  /** In the file, of the block that was read last. */
  native long blockOffset(long id);

  /** Drops all that it holds, and goes on with the block at {@code offset}, or the header at 0. */
  native void moveTo(long id, long offset);

  /** The oddities of a file that has been read to its end, or else nothing. */
  native String warnings(long id);

  /** The content of one bare LZO1X stream. */
  public static native byte[] decodeChunk(byte[] chunk) throws IOException;

  /** The bytes of the file's {@code .lzo.index}; null for LzoCodec's framing, which has none. */
  static native byte[] index(Source source, byte[] buffer, boolean allowsTruncated)
      throws IOException;
}
