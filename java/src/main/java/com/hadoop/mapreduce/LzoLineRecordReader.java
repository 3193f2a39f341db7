package com.hadoop.mapreduce;

import java.io.IOException;
import lzofs.hadoop.SplitLines;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.RecordReader;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;

/** The lines of a split of an LZO file, at any offsets. */
public class LzoLineRecordReader extends RecordReader<LongWritable, Text> {
  private final LongWritable key = new LongWritable();
  private final Text line = new Text();
  private SplitLines lines;

  public LzoLineRecordReader() {}

  @Override
  public void initialize(InputSplit inputSplit, TaskAttemptContext task) throws IOException {
    FileSplit split = (FileSplit) inputSplit;
    lines =
        new SplitLines(
            task.getConfiguration(), split.getPath(), split.getStart(), split.getLength());
  }

  @Override
  public boolean nextKeyValue() throws IOException {
    return lines.next(key, line);
  }

  @Override
  public LongWritable getCurrentKey() {
    return key;
  }

  @Override
  public Text getCurrentValue() {
    return line;
  }

  @Override
  public float getProgress() {
    return lines == null ? 0 : lines.progress();
  }

  @Override
  public void close() throws IOException {
    if (lines != null) {
      lines.close();
    }
  }
}
