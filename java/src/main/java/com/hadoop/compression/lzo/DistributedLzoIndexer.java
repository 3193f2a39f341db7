package com.hadoop.compression.lzo;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import lzofs.hadoop.Indexing;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.RecordReader;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;
import org.apache.hadoop.mapreduce.lib.output.NullOutputFormat;
import org.apache.hadoop.mapreduce.security.TokenCache;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** Writes indexes in a MapReduce job, with one task for each file. */
public class DistributedLzoIndexer extends Configured implements Tool {
  /** Planning runs in the client, and leaves here how many paths it could not list. */
  private static final String UNLISTED = "lzofs.indexer.unlisted";

  private enum Files {
    INDEXED,
    FAILED
  }

  public DistributedLzoIndexer() {}

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new DistributedLzoIndexer(), args));
  }

  /** Returns 1 if a file failed. The others are indexed all the same. */
  @Override
  public int run(String[] args) throws Exception {
    if (args.length == 0) {
      System.err.println("Usage: DistributedLzoIndexer [-D NAME=VALUE]... FILE_OR_FOLDER...");
      return 2;
    }
    Job job = Job.getInstance(getConf() == null ? new Configuration() : getConf());
    if (job.getJobName().isEmpty()) {
      job.setJobName("Index LZO files in " + args[0]);
    }
    job.setJarByClass(DistributedLzoIndexer.class);
    job.setInputFormatClass(WholeFiles.class);
    job.setMapperClass(IndexMapper.class);
    job.setNumReduceTasks(0);
    job.setOutputFormatClass(NullOutputFormat.class);
    // Two attempts at one file would write the same temporary name.
    job.setSpeculativeExecution(false);
    FileInputFormat.setInputPaths(job, Arrays.stream(args).map(Path::new).toArray(Path[]::new));
    if (!job.waitForCompletion(true)) {
      return 1;
    }
    long failed = job.getCounters().findCounter(Files.FAILED).getValue();
    if (failed > 0) {
      System.err.println("Files that failed: " + failed + ". Their tasks' logs say why.");
    }
    return failed + job.getConfiguration().getInt(UNLISTED, 0) > 0 ? 1 : 0;
  }

  private static void report(IOException failure) {
    System.err.println("failed: " + failure.getMessage());
  }

  /** A split for each file, with no records. */
  static final class WholeFiles extends FileInputFormat<NullWritable, NullWritable> {
    @Override
    protected List<FileStatus> listStatus(JobContext job) throws IOException {
      Configuration conf = job.getConfiguration();
      Path[] roots = getInputPaths(job);
      TokenCache.obtainTokensForNamenodes(job.getCredentials(), roots, conf);
      List<FileStatus> files = new ArrayList<>();
      List<IOException> failures = new ArrayList<>();
      for (Path root : roots) {
        files.addAll(Indexing.find(root, conf, failures::add));
      }
      failures.forEach(DistributedLzoIndexer::report);
      conf.setInt(UNLISTED, failures.size());
      // Roots may overlap.
      return new ArrayList<>(new LinkedHashSet<>(files));
    }

    @Override
    protected boolean isSplitable(JobContext job, Path file) {
      return false;
    }

    @Override
    public RecordReader<NullWritable, NullWritable> createRecordReader(
        InputSplit split, TaskAttemptContext task) {
      return new NoRecords();
    }
  }

  private static final class NoRecords extends RecordReader<NullWritable, NullWritable> {
    @Override
    public void initialize(InputSplit split, TaskAttemptContext task) {}

    @Override
    public boolean nextKeyValue() {
      return false;
    }

    @Override
    public NullWritable getCurrentKey() {
      return NullWritable.get();
    }

    @Override
    public NullWritable getCurrentValue() {
      return NullWritable.get();
    }

    @Override
    public float getProgress() {
      return 0;
    }

    @Override
    public void close() {}
  }

  static final class IndexMapper
      extends Mapper<NullWritable, NullWritable, NullWritable, NullWritable> {
    @Override
    public void run(Context task) {
      Path file = ((FileSplit) task.getInputSplit()).getPath();
      Configuration conf = task.getConfiguration();
      try {
        Indexing.index(file.getFileSystem(conf), file, conf, task);
        task.getCounter(Files.INDEXED).increment(1);
      } catch (IOException failure) {
        report(failure);
        task.getCounter(Files.FAILED).increment(1);
      }
    }
  }
}
