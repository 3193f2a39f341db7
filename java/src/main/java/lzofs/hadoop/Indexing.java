package lzofs.hadoop;

import com.hadoop.compression.lzo.LzoIndex;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.ChecksumException;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.util.Progressable;
import org.apache.hadoop.util.Shell;
import org.slf4j.LoggerFactory;

/** Finds files and writes their indexes, for both indexers. */
public final class Indexing {
  /**
   * Only a few bytes of each block are wanted, and a file system fills its buffer after each seek.
   */
  private static final int HEADER_BUFFER = 512;

  private Indexing() {}

  /**
   * The {@code .lzo} files that {@code root} names, as a file, a folder or a glob. What cannot be
   * listed goes to {@code failures}.
   */
  public static List<FileStatus> find(
      Path root, Configuration conf, Consumer<IOException> failures) {
    List<FileStatus> found = new ArrayList<>();
    try {
      FileSystem fs = root.getFileSystem(conf);
      FileStatus[] entries =
          fs.exists(root) ? new FileStatus[] {fs.getFileStatus(root)} : fs.globStatus(root);
      if (entries == null || entries.length == 0) {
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

  /** The file's index, if it has one that ends at its last block. Else null. */
  static LzoIndex fittingIndex(Path lzo, long size, Configuration conf) {
    try {
      FileSystem fs = lzo.getFileSystem(conf);
      LzoIndex index = LzoIndex.readIndex(fs, lzo);
      return !index.isEmpty() && fits(index, fs, lzo, size, conf) ? index : null;
    } catch (IOException failure) {
      LoggerFactory.getLogger(Indexing.class)
          .warn("{}: its index is not used: {}", lzo, failure.toString());
      return null;
    }
  }

  /** Whether the index is missing, older than the file, or does not end at its last block. */
  public static boolean needsIndex(FileStatus lzo, Configuration conf) {
    Path path = lzo.getPath();
    try {
      FileSystem fs = path.getFileSystem(conf);
      return isOlder(fs.getFileStatus(path.suffix(LzoIndex.LZO_INDEX_SUFFIX)), lzo)
          || !fits(LzoIndex.readIndex(fs, path), fs, path, lzo.getLen(), conf);
    } catch (IOException missingOrBad) {
      return true;
    }
  }

  private static boolean isOlder(FileStatus index, FileStatus lzo) {
    return index.getModificationTime() < lzo.getModificationTime();
  }

  /** Reads only the file's header and the ends of its last block. */
  private static boolean fits(
      LzoIndex index, FileSystem fs, Path lzo, long size, Configuration conf) throws IOException {
    long last = LzoIndex.NOT_FOUND;
    for (int block = 0; block < index.getNumberOfBlocks(); block++) {
      if (index.getPosition(block) <= Math.max(last, 0)) {
        return false;
      }
      last = index.getPosition(block);
    }
    Settings settings = new Settings(conf);
    // A client that cannot load the library can still plan a job, as if there were no index.
    if (last >= size || !NativeLibrary.canLoad(settings)) {
      return false;
    }
    try (InputStream in = fs.open(lzo, HEADER_BUFFER)) {
      Source source = Source.ofFile(in, lzo.toString());
      return Decoder.isLastBlock(source, new byte[HEADER_BUFFER], last, settings.allowedEndings());
    }
  }

  /**
   * Leaves an index alone if it is right and no older than its file, and replaces any other. An
   * older one would get a task in every run of the indexing job.
   */
  public static void index(FileSystem fs, Path lzo, Configuration conf, Progressable task)
      throws IOException {
    FileStatus source = fs.getFileStatus(lzo);
    byte[] index = lzo.getName().endsWith(LzoFiles.DEFLATE) ? null : scan(fs, source, conf, task);
    Path path = lzo.suffix(LzoIndex.LZO_INDEX_SUFFIX);
    String status;
    if (index == null) {
      status = "passed over, since LzoCodec's files have no index";
    } else if (isCurrent(fs, path, index, source)) {
      status = "index current";
    } else {
      Path unfinished = lzo.suffix(LzoIndex.LZO_TMP_INDEX_SUFFIX);
      try (OutputStream out = fs.create(unfinished, true)) {
        out.write(index);
      }
      // Whoever may read the file needs its index, whatever the indexer's umask.
      FsPermission wanted = new FsPermission((short) (mode(fs, source) & 0666));
      FsPermission given =
          FsPermission.getFileDefault().applyUMask(FsPermission.getUMask(fs.getConf()));
      // On local files Hadoop may start a program for this, which takes longer than the scan.
      if (!wanted.equals(given)) {
        fs.setPermission(unfinished, wanted);
      }
      status = fs.delete(path, false) ? "index replaced" : "index written";
      if (!fs.rename(unfinished, path)) {
        throw new IOException(lzo + ": cannot rename " + unfinished + " to " + path.getName());
      }
    }
    LoggerFactory.getLogger(Indexing.class).info("{}: {}", lzo, status);
  }

  private static int mode(FileSystem fs, FileStatus file) throws IOException {
    // Without its own native library, Hadoop would start `ls` to learn this of a local file.
    if (fs instanceof LocalFileSystem && !Shell.WINDOWS) {
      return (Integer)
          Files.getAttribute(
              ((LocalFileSystem) fs).pathToFile(file.getPath()).toPath(), "unix:mode");
    }
    return file.getPermission().toShort();
  }

  private static byte[] scan(
      FileSystem fs, FileStatus before, Configuration conf, Progressable task) throws IOException {
    Settings settings = new Settings(conf);
    NativeLibrary.load(settings);
    Path lzo = before.getPath();
    byte[] index;
    try (InputStream in = fs.open(lzo, HEADER_BUFFER)) {
      Source source = Source.ofFile(in, lzo.toString());
      source.reportTo(task);
      index = Decoder.index(source, new byte[Content.BUFFER_SIZE], settings.allowedEndings());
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

  private static boolean isCurrent(FileSystem fs, Path path, byte[] expected, FileStatus lzo)
      throws IOException {
    try {
      FileStatus index = fs.getFileStatus(path);
      if (index.getLen() != expected.length || isOlder(index, lzo)) {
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
