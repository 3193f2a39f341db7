package lzofs.hadoop;

import com.hadoop.compression.lzo.LzoIndex;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.function.Consumer;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.ChecksumException;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.util.Progressable;
import org.slf4j.LoggerFactory;

/** Finds files and writes their indexes, for both indexers. */
public final class Indexing {
  private Indexing() {}

  /**
   * The file that {@code root} names, or else the {@code .lzo} files in that folder or glob. What
   * cannot be listed goes to {@code failures}.
   */
  public static List<FileStatus> find(
      Path root, Configuration conf, Consumer<IOException> failures) {
    List<FileStatus> found = new ArrayList<>();
    try {
      FileSystem fs = root.getFileSystem(conf);
      boolean isGlob = !fs.exists(root);
      if (!isGlob && fs.getFileStatus(root).isFile()) {
        return Collections.singletonList(fs.getFileStatus(root));
      }
      FileStatus[] entries = isGlob ? fs.globStatus(root) : fs.listStatus(root);
      if (isGlob && (entries == null || entries.length == 0)) {
        throw new FileNotFoundException(root + ": no such file or folder");
      }
      collect(fs, entries, found, failures);
    } catch (IOException failure) {
      failures.accept(failure);
    }
    return found;
  }

  private static void collect(
      FileSystem fs, FileStatus[] entries, List<FileStatus> found, Consumer<IOException> failures) {
    for (FileStatus entry : entries) {
      String name = entry.getPath().getName();
      // A running job keeps its unfinished files in _temporary.
      if (entry.isDirectory() && !name.equals("_temporary")) {
        try {
          collect(fs, fs.listStatus(entry.getPath()), found, failures);
        } catch (IOException failure) {
          failures.accept(failure);
        }
      } else if (entry.isFile() && name.endsWith(LzoFiles.LZOP)) {
        found.add(entry);
      }
    }
  }

  /** Leaves an index that is right alone, and replaces any other. */
  public static void index(FileSystem fs, Path lzo, Configuration conf, Progressable task)
      throws IOException {
    FileStatus source = fs.getFileStatus(lzo);
    byte[] index = lzo.getName().endsWith(LzoFiles.DEFLATE) ? null : scan(fs, source, conf, task);
    Path path = lzo.suffix(LzoIndex.LZO_INDEX_SUFFIX);
    String status;
    if (index == null) {
      status = "passed over, since LzoCodec's files have no index";
    } else if (holds(fs, path, index)) {
      status = "index current";
    } else {
      Path unfinished = lzo.suffix(LzoIndex.LZO_TMP_INDEX_SUFFIX);
      try (OutputStream out = fs.create(unfinished, true)) {
        out.write(index);
      }
      // Whoever may read the file needs its index, whatever the indexer's umask.
      int mode = source.getPermission().toShort() & 0666;
      fs.setPermission(unfinished, new FsPermission((short) mode));
      status = fs.delete(path, false) ? "index replaced" : "index written";
      if (!fs.rename(unfinished, path)) {
        throw new IOException(lzo + ": cannot rename " + unfinished + " to " + path.getName());
      }
    }
    LoggerFactory.getLogger(Indexing.class).info("{}: {}", lzo, status);
  }

  private static byte[] scan(
      FileSystem fs, FileStatus before, Configuration conf, Progressable task) throws IOException {
    Settings settings = new Settings(conf);
    NativeLibrary.load(settings);
    Path lzo = before.getPath();
    byte[] index;
    try (InputStream in = fs.open(lzo)) {
      Source source = Source.ofFile(in, lzo.toString());
      source.reportTo(task);
      index = Decoder.index(source, new byte[Content.BUFFER_SIZE], settings.allowsTruncated());
    }
    FileStatus after = fs.getFileStatus(lzo);
    boolean hasChanged =
        after.getLen() != before.getLen()
            || after.getModificationTime() != before.getModificationTime();
    if (hasChanged && !settings.allowsTruncated()) {
      throw new IOException(lzo + ": the file changed while it was being indexed");
    }
    return index;
  }

  private static boolean holds(FileSystem fs, Path path, byte[] expected) throws IOException {
    try {
      if (fs.getFileStatus(path).getLen() != expected.length) {
        return false;
      }
      byte[] found = new byte[expected.length];
      try (InputStream in = fs.open(path)) {
        IOUtils.readFully(in, found, 0, found.length);
      }
      return Arrays.equals(found, expected);
    } catch (FileNotFoundException | ChecksumException missingOrStale) {
      return false;
    }
  }
}
