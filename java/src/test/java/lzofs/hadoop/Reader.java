package lzofs.hadoop;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.Assert.assertTrue;

import com.hadoop.mapred.DeprecatedLzoTextInputFormat;
import com.hadoop.mapreduce.LzoTextInputFormat;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.FileInputFormat;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapreduce.InputFormat;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.RecordReader;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.lib.input.CombineTextInputFormat;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;
import org.apache.hadoop.mapreduce.lib.input.TextInputFormat;
import org.apache.hadoop.mapreduce.task.TaskAttemptContextImpl;
import org.apache.hadoop.util.ReflectionUtils;

/** An input format of either API, driven as a job would drive it. */
public enum Reader {
  STOCK(TextInputFormat.class),
  LZO(LzoTextInputFormat.class),
  COMBINE(CombineTextInputFormat.class),
  ELEPHANT_BIRD(com.twitter.elephantbird.mapreduce.input.LzoTextInputFormat.class),
  OLD_STOCK(org.apache.hadoop.mapred.TextInputFormat.class),
  OLD_LZO(DeprecatedLzoTextInputFormat.class),
  OLD_COMBINE(org.apache.hadoop.mapred.lib.CombineTextInputFormat.class);

  /** Those that take a split of one file. */
  public static final Reader[] OF_FILES = {STOCK, LZO, OLD_STOCK, OLD_LZO};

  private final Class<?> type;

  Reader(Class<?> type) {
    this.type = type;
  }

  private boolean isOld() {
    return name().startsWith("OLD");
  }

  @SuppressWarnings("unchecked") // All of them read lines.
  private <T> T format(JobConf conf) {
    return (T) ReflectionUtils.newInstance(type, conf);
  }

  /** The splits of a file or folder. */
  public Object[] plan(JobConf conf, Path input, long splitSize) throws Exception {
    FileInputFormat.setInputPaths(conf, input);
    conf.setLong("mapreduce.input.fileinputformat.split.maxsize", splitSize);
    if (isOld()) {
      long size = input.getFileSystem(conf).getContentSummary(input).getLength();
      org.apache.hadoop.mapred.InputFormat<LongWritable, Text> format = format(conf);
      return format.getSplits(conf, (int) (size / splitSize));
    }
    InputFormat<LongWritable, Text> format = format(conf);
    return format.getSplits(task(conf)).toArray();
  }

  Object split(Path file, long start, long length) {
    return isOld()
        ? new org.apache.hadoop.mapred.FileSplit(file, start, length, new String[0])
        : new FileSplit(file, start, length, null);
  }

  /** The lines of a file that is cut at the given offsets, from 0 to its size. */
  public List<String> read(JobConf conf, Path file, Iterable<Long> cuts) throws Exception {
    List<Object> splits = new ArrayList<>();
    long start = 0;
    for (long end : cuts) {
      splits.add(split(file, start, end - start));
      start = end;
    }
    return read(conf, splits.toArray());
  }

  public List<String> read(JobConf conf, Object[] splits) throws Exception {
    List<String> lines = new ArrayList<>();
    for (Object split : splits) {
      List<Long> keys = new ArrayList<>();
      if (isOld()) {
        readOld(conf, (org.apache.hadoop.mapred.InputSplit) split, keys, lines);
      } else {
        readNew(conf, (InputSplit) split, keys, lines);
      }
      for (int at = 1; at < keys.size() && Arrays.asList(OF_FILES).contains(this); at++) {
        assertTrue("keys rise", keys.get(at - 1) < keys.get(at));
      }
    }
    return lines;
  }

  private void readOld(
      JobConf conf, org.apache.hadoop.mapred.InputSplit split, List<Long> keys, List<String> lines)
      throws Exception {
    org.apache.hadoop.mapred.InputFormat<LongWritable, Text> format = format(conf);
    org.apache.hadoop.mapred.RecordReader<LongWritable, Text> reader =
        format.getRecordReader(split, conf, Reporter.NULL);
    try {
      LongWritable key = reader.createKey();
      Text line = reader.createValue();
      while (reader.next(key, line)) {
        keys.add(key.get());
        lines.add(string(line));
      }
    } finally {
      reader.close();
    }
  }

  private void readNew(JobConf conf, InputSplit split, List<Long> keys, List<String> lines)
      throws Exception {
    InputFormat<LongWritable, Text> format = format(conf);
    TaskAttemptContext task = task(conf);
    try (RecordReader<LongWritable, Text> reader = format.createRecordReader(split, task)) {
      reader.initialize(split, task);
      while (reader.nextKeyValue()) {
        keys.add(reader.getCurrentKey().get());
        lines.add(string(reader.getCurrentValue()));
      }
    }
  }

  public static TaskAttemptContext task(JobConf conf) {
    return new TaskAttemptContextImpl(conf, new TaskAttemptID());
  }

  private static String string(Text line) {
    return new String(line.getBytes(), 0, line.getLength(), ISO_8859_1);
  }
}
