package com.hadoop.mapred;

import com.hadoop.compression.lzo.LzopCodec;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.lang.reflect.Field;
import lzofs.hadoop.SplitLines;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.FileSplit;
import org.apache.hadoop.mapred.LineRecordReader;
import org.slf4j.LoggerFactory;

/**
 * {@code LzoLineRecordReader} in the old API.
 *
 * <p>Hive 4 skips the header and footer of a compressed file only if its reader is a {@link
 * LineRecordReader} whose private {@code codec} is set, and counts them as rows otherwise. So this
 * class poses as one, and does its own reading.
 */
public class DeprecatedLzoLineRecordReader extends LineRecordReader {
  private final SplitLines lines;

  @SuppressWarnings("this-escape") // Setting a field calls no method of a subclass.
  public DeprecatedLzoLineRecordReader(Configuration conf, FileSplit split) throws IOException {
    super(new ByteArrayInputStream(new byte[0]), 0, 0, conf);
    try {
      Field codec = LineRecordReader.class.getDeclaredField("codec");
      codec.setAccessible(true);
      codec.set(this, new LzopCodec());
    } catch (ReflectiveOperationException otherHadoop) {
      LoggerFactory.getLogger(DeprecatedLzoLineRecordReader.class)
          .warn("On this Hadoop, Hive may not skip the headers of LZO files", otherHadoop);
    }
    lines = new SplitLines(conf, split.getPath(), split.getStart(), split.getLength());
  }

  @Override
  public boolean next(LongWritable key, Text line) throws IOException {
    return lines.next(key, line);
  }

  @Override
  public long getPos() {
    return lines.position();
  }

  @Override
  public float getProgress() {
    return lines.progress();
  }

  @Override
  public void close() throws IOException {
    lines.close();
  }
}
