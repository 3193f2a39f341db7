package lzofs.hadoop.hive;

import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.ql.DriverFactory;
import org.apache.hadoop.hive.ql.IDriver;
import org.apache.hadoop.hive.ql.MapRedStats;
import org.apache.hadoop.hive.ql.session.SessionState;
import org.apache.hadoop.mapreduce.TaskCounter;

/** Real HDFS and Hive in this JVM, on loopback, with their defaults for what decides splits. */
final class Warehouse implements AutoCloseable {
  static final String LZO_FORMAT =
      "INPUTFORMAT \"com.hadoop.mapred.DeprecatedLzoTextInputFormat\"\n"
          + "  OUTPUTFORMAT \"org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat\"";
  static final String COUNT = "SELECT brand, count(*) FROM %s GROUP BY brand";
  static final String CODECS = "io.compression.codecs";
  static final String MAX_SPLIT = "mapreduce.input.fileinputformat.split.maxsize";
  static final String[] INPUT_FORMATS = {
    "org.apache.hadoop.hive.ql.io.CombineHiveInputFormat",
    "org.apache.hadoop.hive.ql.io.HiveInputFormat"
  };

  final FileSystem fs;
  final HiveConf conf;
  private final MiniDFSCluster cluster;

  Warehouse(File folder, long blockSize) throws IOException {
    System.setProperty("derby.stream.error.file", folder + "/derby.log");
    Configuration hdfs = new Configuration();
    hdfs.setLong("dfs.blocksize", blockSize);
    hdfs.set("hadoop.tmp.dir", folder + "/hadoop");
    cluster = new MiniDFSCluster.Builder(hdfs, new File(folder, "hdfs")).build();
    fs = cluster.getFileSystem();

    conf = new HiveConf();
    conf.set("fs.defaultFS", fs.getUri().toString());
    conf.set("hadoop.tmp.dir", folder + "/hadoop");
    conf.set("hive.exec.local.scratchdir", folder + "/scratch");
    conf.set("hive.downloaded.resources.dir", folder + "/resources");
    conf.set("hive.querylog.location", folder + "/queries");
    conf.set("javax.jdo.option.ConnectionURL", "jdbc:derby:memory:meta;create=true");
    conf.set("datanucleus.schema.autoCreateAll", "true");
    conf.set("hive.metastore.schema.verification", "false");
    conf.set("hive.execution.engine", "mr");
    conf.set("mapreduce.framework.name", "local");
    conf.set("hive.exec.submitviachild", "false");
    conf.set("hive.exec.submit.local.task.via.child", "false");
    conf.set("hive.exec.counters.pull.interval", "50");
    // Its thread would race the first query to create the metastore's tables.
    conf.set("hive.query.reexecution.enabled", "false");
    conf.set("hive.stats.autogather", "false");
    conf.set("hive.query.results.cache.enabled", "false");
    conf.setInt("mapreduce.job.reduces", 1);
    SessionState.start(conf).setIsSilent(true);
  }

  /** As core-site.xml would. The Combine format takes them from the file system's settings. */
  void nameCodecs(String codecs) throws IOException {
    conf.set(CODECS, codecs);
    FileSystem.get(conf).getConf().set(CODECS, codecs);
  }

  static String createTable(String name, String format) {
    return String.format(
        "CREATE EXTERNAL TABLE %s (%n"
            + "  id BIGINT, `role` STRING, score INT, brand STRING, `level` INT, `day` STRING)%n"
            + "ROW FORMAT DELIMITED FIELDS TERMINATED BY ','%n"
            + "STORED AS %s%n"
            + "LOCATION '/%s'",
        name, format, name);
  }

  /** Returns the rows, with tabs between their columns. */
  List<String> run(String statement) throws Exception {
    List<String> rows = new ArrayList<>();
    try (IDriver driver = DriverFactory.newDriver(conf)) {
      driver.run(statement);
      for (List<String> batch = new ArrayList<>(); driver.getResults(batch); batch.clear()) {
        rows.addAll(batch);
      }
    }
    return rows;
  }

  /**
   * Of the last query. The local runner reports no tasks, but its one reducer counts its inputs.
   */
  long mappers() {
    MapRedStats job = SessionState.get().getMapRedStats().get("Stage-1");
    return job.getCounters().getCounter(TaskCounter.SHUFFLED_MAPS);
  }

  @Override
  public void close() throws IOException {
    try {
      SessionState.get().close();
    } finally {
      cluster.shutdown();
    }
  }
}
