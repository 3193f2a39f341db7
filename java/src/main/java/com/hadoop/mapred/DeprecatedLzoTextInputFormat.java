package com.hadoop.mapred;

import java.io.IOException;
import java.util.Arrays;
import lzofs.hadoop.LzoFiles;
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
  public DeprecatedLzoTextInputFormat() {}

  @Override
  protected FileStatus[] listStatus(JobConf job) throws IOException {
    return LzoFiles.data(Arrays.asList(super.listStatus(job)), job).toArray(new FileStatus[0]);
  }

  @Override
  protected boolean isSplitable(FileSystem fs, Path file) {
    return LzoFiles.isLzo(file) || super.isSplitable(fs, file);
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
