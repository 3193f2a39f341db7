package com.hadoop.compression.lzo;

import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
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
import org.slf4j.LoggerFactory;

/** Writes indexes in a MapReduce job, with one task for each file that needs one. */
public class DistributedLzoIndexer extends Configured implements Tool {
  public static final String JOB_NAME_KEY = "lzo.indexer.distributed.job.name";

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
    Configuration conf = getConf() == null ? new Configuration() : getConf();
    List<IOException> unlisted = new ArrayList<>();
    // Roots may overlap.
    Set<FileStatus> files = new LinkedHashSet<>();
    for (String root : args) {
      files.addAll(Indexing.find(new Path(root), conf, unlisted::add));
    }
    unlisted.forEach(DistributedLzoIndexer::report);
    files.removeIf(file -> !Indexing.needsIndex(file, conf));
    if (files.isEmpty()) {
      LoggerFactory.getLogger(DistributedLzoIndexer.class).info("No file needs an index");
    }
    boolean areIndexed = files.isEmpty() || runJob(conf, files, args[0]);
    return areIndexed && unlisted.isEmpty() ? 0 : 1;
  }

  private static boolean runJob(Configuration conf, Set<FileStatus> files, String root)
      throws Exception {
    Job job = Job.getInstance(conf);
    String name = job.getJobName().isEmpty() ? "Index LZO files in " + root : job.getJobName();
    job.setJobName(conf.get(JOB_NAME_KEY, name));
    job.setJarByClass(DistributedLzoIndexer.class);
    job.setInputFormatClass(WholeFiles.class);
    job.setMapperClass(IndexMapper.class);
    job.setNumReduceTasks(0);
    job.setOutputFormatClass(NullOutputFormat.class);
    // Two attempts at one file would write the same temporary name.
    job.setSpeculativeExecution(false);
    FileInputFormat.setInputPaths(
        job, files.stream().map(FileStatus::getPath).toArray(Path[]::new));
    if (!job.waitForCompletion(true)) {
      return false;
    }
    long failed = job.getCounters().findCounter(Files.FAILED).getValue();
    if (failed > 0) {
      System.err.println("Files that failed: " + failed + ". Their tasks' logs say why.");
    }
    return failed == 0;
  }

  private static void report(IOException failure) {
    System.err.println("failed: " + failure.getMessage());
  }

  /** A split for each input path, with no records. The paths are files, and are not globs. */
  static final class WholeFiles extends FileInputFormat<NullWritable, NullWritable> {
    @Override
    protected List<FileStatus> listStatus(JobContext job) throws IOException {
      Configuration conf = job.getConfiguration();
      Path[] paths = getInputPaths(job);
      TokenCache.obtainTokensForNamenodes(job.getCredentials(), paths, conf);
      List<FileStatus> files = new ArrayList<>();
      for (Path path : paths) {
        files.add(path.getFileSystem(conf).getFileStatus(path));
      }
      // The list may be long, and every task would get it with the job's settings.
      conf.unset(INPUT_DIR);
      return files;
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
