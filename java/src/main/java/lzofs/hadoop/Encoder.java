package lzofs.hadoop;

/** Compresses one block at a time. {@link NativeLibrary} must be loaded. */
public final class Encoder extends NativeObject {
  private byte[] output = {};

  private Encoder(long id) {
    super(id);
  }

  /** Makes bare LZO1X streams. */
  public static Encoder ofChunks(int level) {
    return new Encoder(openEncoder(level, false));
  }

  /** Makes lzop's blocks, with their lengths and checksum. */
  public static Encoder ofLzopBlocks(int level) {
    return new Encoder(openEncoder(level, true));
  }

  /** Returns the length of the result, which is in {@link #output} until the next call. */
  public int encode(byte[] content, int len) {
    int encodedLen = compress(id, content, len);
    if (output.length < encodedLen) {
      output = new byte[encodedLen + encodedLen / 8];
    }
    copyResult(id, output);
    return encodedLen;
  }

  public byte[] output() {
    return output;
  }

  public static native byte[] lzopHeader(int level);

  public static native byte[] lzopEndMarker();

  private static native long openEncoder(int level, boolean isLzop);

  private native int compress(long id, byte[] content, int len);

  private native void copyResult(long id, byte[] output);
}
