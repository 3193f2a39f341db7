package lzofs.hadoop.cluster;

import static lzofs.hadoop.Samples.lines;
import static lzofs.hadoop.Samples.lzop;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import com.hadoop.compression.lzo.LzoCodec;
import com.hadoop.compression.lzo.LzopCodec;
import com.hadoop.mapreduce.LzoTextInputFormat;
import java.io.File;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import lzofs.hadoop.Samples;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.JobCounter;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.map.InverseMapper;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.GenericOptionsParser;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.MiniYARNCluster;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

/**
 * A job in real containers, which get the jar only by {@code -libjars}. Their logs stay in {@code
 * target/java/target}.
 */
public class YarnTest {
  private static final String JAR =
      LzoCodec.class.getProtectionDomain().getCodeSource().getLocation().getPath();
  private static final String JVM_OPTIONS =
      "-Xmx256m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC --add-opens=java.base/java.lang=ALL-UNNAMED";

  @Rule public final TemporaryFolder folder = new TemporaryFolder();

  @Test(timeout = 600_000)
  public void aJobSplitsAFileWithNoIndexAndCompressesItsOutputs() throws Exception {
    byte[] content = Samples.phones(150_000);
    byte[] lzo = lzop(content);
    File output = new File(folder.getRoot(), "out");
    try (MiniYARNCluster cluster = new MiniYARNCluster("lzofs", 1, 1, 1)) {
      cluster.init(clusterConf());
      cluster.start();
      Job job = Job.getInstance(jobConf(cluster.getConfig()));
      job.setInputFormatClass(LzoTextInputFormat.class);
      FileInputFormat.setInputPaths(job, Samples.write(folder.getRoot(), "a.lzo", lzo));
      FileInputFormat.setMaxInputSplitSize(job, lzo.length / 2 + 1);
      job.setMapperClass(InverseMapper.class);
      job.setOutputKeyClass(Text.class);
      job.setOutputValueClass(LongWritable.class);
      FileOutputFormat.setOutputPath(job, new Path(output.toURI()));
      FileOutputFormat.setOutputCompressorClass(job, LzopCodec.class);
      boolean hasSucceeded = job.waitForCompletion(false);
      assertTrue(job.getStatus().getFailureInfo(), hasSucceeded);
      assertEquals(2, job.getCounters().findCounter(JobCounter.TOTAL_LAUNCHED_MAPS).getValue());
    }
    byte[] result = Files.readAllBytes(new File(output, "part-r-00000.lzo").toPath());
    List<String> found = lines(lzop(result, "-d"));
    found.replaceAll(line -> line.substring(0, line.indexOf('\t')));
    assertTrue(lines(content).stream().sorted().collect(Collectors.toList()).equals(found));
  }

  private Configuration clusterConf() {
    Configuration conf = new YarnConfiguration();
    conf.set("hadoop.tmp.dir", folder.getRoot() + "/hadoop");
    conf.set("yarn.nodemanager.aux-services", "mapreduce_shuffle");
    conf.set("mapreduce.shuffle.port", "0");
    conf.set("yarn.nodemanager.disk-health-checker.enable", "false");
    conf.set("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "100");
    conf.set("yarn.scheduler.minimum-allocation-mb", "512");
    conf.set("yarn.scheduler.capacity.root.queues", "default");
    conf.set("yarn.scheduler.capacity.root.default.capacity", "100");
    return conf;
  }

  private Configuration jobConf(Configuration cluster) throws Exception {
    Configuration conf =
        new GenericOptionsParser(new Configuration(cluster), new String[] {"-libjars", JAR})
            .getConfiguration();
    conf.set("mapreduce.framework.name", "yarn");
    conf.set("yarn.app.mapreduce.am.staging-dir", folder.getRoot() + "/staging");
    // Hadoop copies no local jar to a local staging folder, so a wildcard there would find none.
    conf.set("mapreduce.client.libjars.wildcard", "false");
    // Else the containers would get this JVM's whole class path, with the jar.
    conf.set("yarn.is.minicluster", "false");
    conf.set(
        "mapreduce.application.classpath",
        Arrays.stream(System.getProperty("java.class.path").split(":"))
            .filter(entry -> entry.endsWith(".jar") && !entry.equals(JAR))
            .collect(Collectors.joining(",")));
    for (String jvm :
        Arrays.asList("yarn.app.mapreduce.am.command-opts", "mapred.child.java.opts")) {
      conf.set(jvm, JVM_OPTIONS);
    }
    conf.set("yarn.app.mapreduce.am.resource.mb", "512");
    conf.set("yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms", "100");
    conf.set("mapreduce.am.max-attempts", "1");
    conf.set("mapreduce.map.maxattempts", "1");
    conf.set("mapreduce.map.speculative", "false");
    conf.set("mapreduce.task.io.sort.mb", "8");
    conf.set("mapreduce.client.completion.pollinterval", "100");
    conf.set("mapreduce.map.output.compress", "true");
    conf.set("mapreduce.map.output.compress.codec", LzoCodec.class.getName());
    return conf;
  }
}
