package com.hadoop.mapred;

import java.io.IOException;
import java.util.Arrays;
import lzofs.hadoop.LzoFiles;
import lzofs.hadoop.Planner;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.FileSplit;
import org.apache.hadoop.mapred.InputSplit;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.RecordReader;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapred.TextInputFormat;

/** {@code LzoTextInputFormat} in the old API, which Hive and streaming use. */
public class DeprecatedLzoTextInputFormat extends TextInputFormat {
  /**
   * The latest, for {@link #isSplitable}, which is given none. Hive shares one format among
   * queries, so this may be another's. Cuts that are wrong for a job are undone under its own
   * settings.
   */
  private volatile JobConf job;

  public DeprecatedLzoTextInputFormat() {}

  @Override
  public void configure(JobConf job) {
    super.configure(job);
    this.job = job;
  }

  @Override
  protected FileStatus[] listStatus(JobConf job) throws IOException {
    return LzoFiles.data(Arrays.asList(super.listStatus(job)), job).toArray(new FileStatus[0]);
  }

  @Override
  protected boolean isSplitable(FileSystem fs, Path file) {
    return LzoFiles.isLzo(file)
        ? planner(job == null ? fs.getConf() : job).maySplit(file)
        : super.isSplitable(fs, file);
  }

  @Override
  public InputSplit[] getSplits(JobConf job, int splitCount) throws IOException {
    this.job = job;
    return planner(job).revise(super.getSplits(job, splitCount));
  }

  private Planner planner(Configuration conf) {
    return new Planner(conf, getClass() != DeprecatedLzoTextInputFormat.class);
  }

  @Override
  public RecordReader<LongWritable, Text> getRecordReader(
      InputSplit split, JobConf job, Reporter reporter) throws IOException {
    Path file = ((FileSplit) split).getPath();
    return LzoFiles.isLzo(file) || LzoFiles.isIndex(file)
        ? new DeprecatedLzoLineRecordReader(job, (FileSplit) split)
        : super.getRecordReader(split, job, reporter);
  }
}
