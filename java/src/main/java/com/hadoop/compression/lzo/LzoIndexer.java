package com.hadoop.compression.lzo;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import lzofs.hadoop.Indexing;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.util.GenericOptionsParser;

/** Writes the indexes of files and folders, in this process. */
public class LzoIndexer {
  private final Configuration conf;

  public LzoIndexer(Configuration conf) {
    this.conf = conf;
  }

  /** Indexes all that it can, and then throws the first failure, with the others suppressed. */
  public void index(Path lzoPath) throws IOException {
    List<IOException> failures = indexAll(lzoPath);
    if (!failures.isEmpty()) {
      IOException first = failures.remove(0);
      failures.forEach(first::addSuppressed);
      throw first;
    }
  }

  private List<IOException> indexAll(Path root) {
    List<IOException> failures = new ArrayList<>();
    for (FileStatus file : Indexing.find(root, conf, failures::add)) {
      try {
        Indexing.index(file.getPath().getFileSystem(conf), file.getPath(), conf, () -> {});
      } catch (IOException failure) {
        failures.add(failure);
      }
    }
    return failures;
  }

  public static void main(String[] args) throws IOException {
    GenericOptionsParser options = new GenericOptionsParser(args);
    if (options.getRemainingArgs().length == 0) {
      System.err.println("Usage: LzoIndexer [-D NAME=VALUE]... FILE_OR_FOLDER...");
      System.exit(2);
    }
    LzoIndexer indexer = new LzoIndexer(options.getConfiguration());
    boolean hasFailed = false;
    for (String root : options.getRemainingArgs()) {
      for (IOException failure : indexer.indexAll(new Path(root))) {
        System.err.println("failed: " + failure.getMessage());
        hasFailed = true;
      }
    }
    // A program that calls this method goes on if all went well.
    if (hasFailed) {
      System.exit(1);
    }
  }
}
