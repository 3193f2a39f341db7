package lzofs.hadoop;

import java.io.DataInput;
import java.io.IOException;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;

/**
 * A split that hadoop-lzo's reader would get wrong with no error: it may take one that starts at no
 * block for empty, and it knows no record delimiter. A task loads its split's class by name, so on
 * a node that still has hadoop-lzo it fails instead.
 */
public final class LzofsSplit extends FileSplit {
  public LzofsSplit() {}

  LzofsSplit(FileSplit split) throws IOException {
    super(split.getPath(), split.getStart(), split.getLength(), split.getLocations());
  }

  @Override
  public void readFields(DataInput in) throws IOException {
    Installation.requireOwnReaders();
    super.readFields(in);
  }

  /** The same in the old API. */
  public static final class Old extends org.apache.hadoop.mapred.FileSplit {
    public Old() {}

    Old(FileSplit split) {
      super(split);
    }

    @Override
    public void readFields(DataInput in) throws IOException {
      Installation.requireOwnReaders();
      super.readFields(in);
    }
  }
}
