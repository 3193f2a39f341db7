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
  public void initialize(InputSplit inputSplit, TaskAttemptContext task)
      throws IOException, InterruptedException {
    FileSplit split = (FileSplit) inputSplit;
    lines =
        new SplitLines(
            task.getConfiguration(), split.getPath(), split.getStart(), split.getLength());
  }

  @Override
  public boolean nextKeyValue() throws IOException, InterruptedException {
    return lines.next(key, line);
  }

  @Override
  public LongWritable getCurrentKey() throws IOException, InterruptedException {
    return key;
  }

  @Override
  public Text getCurrentValue() throws IOException, InterruptedException {
    return line;
  }

  /** In the compressed file, of the block that is being read. */
  public long getPos() throws IOException {
    return lines.filePosition();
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
