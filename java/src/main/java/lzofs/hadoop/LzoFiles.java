package lzofs.hadoop;

import com.hadoop.compression.lzo.LzoIndex;
import com.hadoop.compression.lzo.LzoInputFormatCommon;
import com.hadoop.compression.lzo.LzopCodec;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.slf4j.LoggerFactory;

/** Which files the two LZO input formats read. */
public final class LzoFiles {
  static final String LZOP = LzopCodec.DEFAULT_LZO_EXTENSION;
  static final String DEFLATE = ".lzo_deflate";
  static final String INDEX = LzoInputFormatCommon.FULL_LZO_INDEX_SUFFIX;
  static final String UNFINISHED_INDEX = LZOP + LzoIndex.LZO_TMP_INDEX_SUFFIX;

  private LzoFiles() {}

  public static boolean isLzo(Path file) {
    return file.getName().endsWith(LZOP) || file.getName().endsWith(DEFLATE);
  }

  public static boolean isIndex(Path file) {
    return file.getName().endsWith(INDEX) || file.getName().endsWith(UNFINISHED_INDEX);
  }

  /** Those of a job's files that hold its rows. */
  public static List<FileStatus> data(List<FileStatus> listed, Configuration conf) {
    boolean ignoresNonLzo = new Settings(conf).ignoresNonLzo();
    List<FileStatus> data = new ArrayList<>();
    List<Path> ignored = new ArrayList<>();
    for (FileStatus file : listed) {
      if (isIndex(file.getPath())) {
        continue;
      }
      if (ignoresNonLzo && !isLzo(file.getPath())) {
        ignored.add(file.getPath());
      } else {
        data.add(file);
      }
    }
    if (!ignored.isEmpty()) {
      LoggerFactory.getLogger(LzoFiles.class)
          .warn(
              "Files left out for not being named as LZO: {}, such as {}. Set {}=false to read them",
              ignored.size(),
              ignored.get(0),
              LzoInputFormatCommon.IGNORE_NONLZO_KEY);
    }
    return data;
  }
}
