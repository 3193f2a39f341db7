package lzofs.hadoop;

import com.hadoop.compression.lzo.LzoIndex;
import java.io.IOException;
import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;

/**
 * Where the two LZO input formats cut a file. Hadoop cuts at any bytes first, and this revises its
 * splits:
 *
 * <ul>
 *   <li>A file stays whole if the job skips a header or a footer, which Hive would do in each
 *       split, or if a reader cannot tell from the middle of the text where a delimiter starts.
 *   <li>A file whose index fits is cut at that index, as by hadoop-lzo, so that tasks of either jar
 *       can share the job.
 *   <li>Any other keeps its cuts, as {@link LzofsSplit}s. But it stays whole for a subclass, whose
 *       reader may not be ours, and under the {@code Unsplit} codecs.
 * </ul>
 */
public final class Planner {
  private final Configuration conf;
  private final Settings settings;
  private final boolean isSubclass;

  public Planner(Configuration conf, boolean isSubclass) {
    Installation.announce();
    this.conf = conf;
    this.isSubclass = isSubclass;
    settings = new Settings(conf);
  }

  /** Hadoop asks this of every file, however small, so it opens none. */
  public boolean maySplit(Path file) {
    if (settings.keepsFilesWhole()) {
      return false;
    }
    try {
      return !needsIndex(file)
          || file.getFileSystem(conf).exists(file.suffix(LzoIndex.LZO_INDEX_SUFFIX));
    } catch (IOException unknown) {
      return false;
    }
  }

  private boolean needsIndex(Path file) {
    if (isSubclass || !settings.namesOwnCodec()) {
      return isSubclass;
    }
    CompressionCodec codec = new CompressionCodecFactory(conf).getCodec(file);
    return codec instanceof UnsplitLzopCodec || codec instanceof UnsplitLzoCodec;
  }

  /** {@code splits} are as Hadoop makes them: file by file, and in order. */
  public List<InputSplit> revise(List<InputSplit> splits) throws IOException {
    List<InputSplit> revised = new ArrayList<>();
    for (int next = 0; next < splits.size(); ) {
      List<FileSplit> pieces = new ArrayList<>();
      do {
        pieces.add((FileSplit) splits.get(next++));
      } while (next < splits.size() && ((FileSplit) splits.get(next)).getStart() > 0);
      boolean isLzo = LzoFiles.isLzo(pieces.get(0).getPath());
      // hadoop-lzo's reader would ignore the delimiter, even in a whole file.
      boolean needsOwnReader = isLzo && settings.delimiter() != null;
      for (FileSplit split : isLzo && pieces.size() > 1 ? reviseFile(pieces) : pieces) {
        revised.add(needsOwnReader ? new LzofsSplit(split) : split);
      }
    }
    return revised;
  }

  /** The same in the old API. */
  public org.apache.hadoop.mapred.InputSplit[] revise(org.apache.hadoop.mapred.InputSplit[] splits)
      throws IOException {
    List<InputSplit> converted = new ArrayList<>();
    Map<InputSplit, org.apache.hadoop.mapred.InputSplit> originals = new IdentityHashMap<>();
    for (org.apache.hadoop.mapred.InputSplit split : splits) {
      org.apache.hadoop.mapred.FileSplit old = (org.apache.hadoop.mapred.FileSplit) split;
      FileSplit copy =
          new FileSplit(old.getPath(), old.getStart(), old.getLength(), old.getLocations());
      converted.add(copy);
      originals.put(copy, split);
    }
    return revise(converted).stream()
        .map(split -> originals.computeIfAbsent(split, Planner::toOldApi))
        .toArray(org.apache.hadoop.mapred.InputSplit[]::new);
  }

  private static org.apache.hadoop.mapred.InputSplit toOldApi(InputSplit split) {
    return split instanceof LzofsSplit
        ? new LzofsSplit.Old((FileSplit) split)
        : new org.apache.hadoop.mapred.FileSplit((FileSplit) split);
  }

  private List<FileSplit> reviseFile(List<FileSplit> pieces) throws IOException {
    Path file = pieces.get(0).getPath();
    long size = end(pieces.get(pieces.size() - 1));
    boolean mustStayWhole = settings.keepsFilesWhole();
    LzoIndex index = mustStayWhole ? null : Indexing.fittingIndex(file, size, conf);
    List<FileSplit> revised = new ArrayList<>();
    if (index != null) {
      for (FileSplit piece : pieces) {
        long start = index.alignSliceStartToIndex(piece.getStart(), end(piece));
        if (start != LzoIndex.NOT_FOUND) {
          long length = index.alignSliceEndToIndex(end(piece), size) - start;
          revised.add(new FileSplit(file, start, length, piece.getLocations()));
        }
      }
    } else if (mustStayWhole || needsIndex(file)) {
      revised.add(new FileSplit(file, 0, size, pieces.get(0).getLocations()));
    } else {
      for (FileSplit piece : pieces) {
        revised.add(new LzofsSplit(piece));
      }
    }
    return revised;
  }

  private static long end(FileSplit split) {
    return split.getStart() + split.getLength();
  }
}
