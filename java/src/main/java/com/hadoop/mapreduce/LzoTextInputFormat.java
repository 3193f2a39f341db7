package com.hadoop.mapreduce;

import java.io.IOException;
import java.util.List;
import lzofs.hadoop.LzoFiles;
import lzofs.hadoop.Planner;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.RecordReader;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;
import org.apache.hadoop.mapreduce.lib.input.TextInputFormat;

/** Lines of LZO files, which it splits where {@link Planner} says. */
public class LzoTextInputFormat extends TextInputFormat {
  public LzoTextInputFormat() {}

  @Override
  protected List<FileStatus> listStatus(JobContext job) throws IOException {
    return LzoFiles.data(super.listStatus(job), job.getConfiguration());
  }

  @Override
  protected boolean isSplitable(JobContext job, Path file) {
    return LzoFiles.isLzo(file) ? planner(job).maySplit(file) : super.isSplitable(job, file);
  }

  @Override
  public List<InputSplit> getSplits(JobContext job) throws IOException {
    return planner(job).revise(super.getSplits(job));
  }

  private Planner planner(JobContext job) {
    return new Planner(job.getConfiguration(), getClass() != LzoTextInputFormat.class);
  }

  @Override
  public RecordReader<LongWritable, Text> createRecordReader(
      InputSplit split, TaskAttemptContext task) {
    Path file = ((FileSplit) split).getPath();
    return LzoFiles.isLzo(file) || LzoFiles.isIndex(file)
        ? new LzoLineRecordReader()
        : super.createRecordReader(split, task);
  }
}
