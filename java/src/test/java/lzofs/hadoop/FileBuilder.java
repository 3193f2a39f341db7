package lzofs.hadoop;

import io.airlift.compress.lzo.LzoCompressor;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntSupplier;
import java.util.zip.Adler32;

/** Assembles files with blocks of any lengths, with none of the code under test. */
public final class FileBuilder {
  private static final byte[][] HEADERS = new byte[2][];

  /** Of the blocks so far. */
  public final List<Long> offsets = new ArrayList<>();

  private final ByteArrayOutputStream file = new ByteArrayOutputStream();
  private final DataOutputStream out = new DataOutputStream(file);
  private final LzoCompressor compressor = new LzoCompressor();

  public byte[] bytes() {
    return file.toByteArray();
  }

  public byte[] index() throws IOException {
    ByteArrayOutputStream index = new ByteArrayOutputStream();
    for (long offset : offsets) {
      new DataOutputStream(index).writeLong(offset);
    }
    return index.toByteArray();
  }

  /** Adds an lzop member. */
  public FileBuilder member(byte[] content, boolean hasChecksums, IntSupplier blockLengths)
      throws Exception {
    out.write(header(hasChecksums));
    for (byte[] block : cut(content, blockLengths)) {
      byte[] compressed = compress(block);
      byte[] payload = compressed.length < block.length ? compressed : block;
      offsets.add((long) file.size());
      out.writeInt(block.length);
      out.writeInt(payload.length);
      if (hasChecksums) {
        Adler32 sum = new Adler32();
        sum.update(block);
        out.writeInt((int) sum.getValue());
      }
      out.write(payload);
    }
    out.writeInt(0);
    return this;
  }

  /** Adds groups of LzoCodec's container. */
  public FileBuilder groups(byte[] content, IntSupplier groupLengths, int chunkLength)
      throws IOException {
    for (byte[] group : cut(content, groupLengths)) {
      long offset = file.size();
      out.writeInt(group.length);
      for (byte[] chunk : cut(group, () -> chunkLength)) {
        byte[] payload = compress(chunk);
        offsets.add(offset);
        out.writeInt(payload.length);
        out.write(payload);
        offset = file.size();
      }
    }
    return this;
  }

  private static byte[] header(boolean hasChecksums) throws Exception {
    int kind = hasChecksums ? 1 : 0;
    if (HEADERS[kind] == null) {
      byte[] empty = Samples.lzop(new byte[0], hasChecksums ? "-3" : "--no-checksum");
      HEADERS[kind] = Arrays.copyOf(empty, empty.length - 4);
    }
    return HEADERS[kind];
  }

  private static List<byte[]> cut(byte[] content, IntSupplier lengths) {
    List<byte[]> pieces = new ArrayList<>();
    for (int at = 0; at < content.length; ) {
      int end = Math.min(content.length, at + lengths.getAsInt());
      pieces.add(Arrays.copyOfRange(content, at, end));
      at = end;
    }
    return pieces;
  }

  private byte[] compress(byte[] block) {
    byte[] out = new byte[compressor.maxCompressedLength(block.length)];
    return Arrays.copyOf(out, compressor.compress(block, 0, block.length, out, 0, out.length));
  }
}
