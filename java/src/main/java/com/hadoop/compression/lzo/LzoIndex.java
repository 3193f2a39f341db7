package com.hadoop.compression.lzo;

import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.util.Arrays;
import lzofs.hadoop.Indexing;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** The block offsets in a {@code .lzo.index}, for programs that align their own splits. */
public class LzoIndex {
  public static final String LZO_INDEX_SUFFIX = ".index";
  public static final String LZO_TMP_INDEX_SUFFIX = ".index.tmp";
  public static final long NOT_FOUND = -1;

  /** As many as an indexer writes at most. */
  private static final int MAX_BLOCKS = 1 << 23;

  private final long[] offsets;

  public LzoIndex() {
    this(0);
  }

  public LzoIndex(int blocks) {
    offsets = new long[blocks];
  }

  /** An empty index if the file has none. */
  public static LzoIndex readIndex(FileSystem fs, Path lzoFile) throws IOException {
    Path path = lzoFile.suffix(LZO_INDEX_SUFFIX);
    long size;
    try {
      size = fs.getFileStatus(path).getLen();
    } catch (FileNotFoundException missing) {
      return new LzoIndex();
    }
    if (size % Long.BYTES != 0 || size / Long.BYTES > MAX_BLOCKS) {
      throw new IOException(path + ": an index cannot be " + size + " bytes long");
    }
    LzoIndex index = new LzoIndex((int) (size / Long.BYTES));
    try (DataInputStream in = new DataInputStream(new BufferedInputStream(fs.open(path)))) {
      for (int block = 0; block < index.offsets.length; block++) {
        index.offsets[block] = in.readLong();
      }
    }
    return index;
  }

  public static void createIndex(FileSystem fs, Path lzoFile) throws IOException {
    Indexing.index(fs, lzoFile, fs.getConf(), () -> {});
  }

  public void set(int blockNumber, long position) {
    offsets[blockNumber] = position;
  }

  public int getNumberOfBlocks() {
    return offsets.length;
  }

  public long getPosition(int block) {
    return offsets[block];
  }

  public boolean isEmpty() {
    return offsets.length == 0;
  }

  /** The first block at or after {@code position}, or {@link #NOT_FOUND}. */
  public long findNextPosition(long position) {
    int found = Arrays.binarySearch(offsets, position);
    int block = found >= 0 ? found : -found - 1;
    return block < offsets.length ? offsets[block] : NOT_FOUND;
  }

  /** 0 for the first slice; for another its first block, or {@link #NOT_FOUND} if it has none. */
  public long alignSliceStartToIndex(long start, long end) {
    if (start == 0) {
      return 0;
    }
    long block = findNextPosition(start);
    return block < end ? block : NOT_FOUND;
  }

  /** The first block at or after {@code end}, or else the end of the file. */
  public long alignSliceEndToIndex(long end, long fileSize) {
    long block = findNextPosition(end);
    return block == NOT_FOUND ? fileSize : block;
  }
}
