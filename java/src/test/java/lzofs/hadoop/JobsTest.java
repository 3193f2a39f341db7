package lzofs.hadoop;

import static lzofs.hadoop.Samples.lines;
import static lzofs.hadoop.Samples.lzop;
import static lzofs.hadoop.Samples.phones;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.FileInputFormat;
import org.apache.hadoop.mapred.FileOutputFormat;
import org.apache.hadoop.mapred.JobClient;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.lib.InverseMapper;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

/** Whole jobs on the local runner, which name the jar's classes only in settings. */
public class JobsTest {
  @Rule public final TemporaryFolder folder = new TemporaryFolder();

  static JobConf quickConf() {
    return Samples.conf(
        "mapreduce.client.completion.pollinterval", "20",
        "mapreduce.client.progressmonitor.pollinterval", "20",
        "mapreduce.task.io.sort.mb", "1");
  }

  /** The input format is set as streaming's {@code -inputformat} sets it. */
  @Test
  public void aJobReadsSplitsAndCompressesItsMapOutputAndItsResult() throws Exception {
    byte[] content = phones(60_000);
    Path input = Samples.write(folder.getRoot(), "in/a.lzo", lzop(content));
    List<String> expected = new ArrayList<>(lines(content));
    Collections.sort(expected);
    for (String codec : new String[] {"LzoCodec", "LzopCodec"}) {
      // The reducer fetches into memory under the one, and to disk under the other.
      JobConf job = quickConf();
      job.set(
          "mapreduce.reduce.memory.totalbytes", codec.equals("LzoCodec") ? "99000000" : "99000");
      job.set("mapred.input.format.class", "com.hadoop.mapred.DeprecatedLzoTextInputFormat");
      job.setBoolean("mapreduce.map.output.compress", true);
      job.set("mapreduce.map.output.compress.codec", "com.hadoop.compression.lzo." + codec);
      job.setBoolean("mapreduce.output.fileoutputformat.compress", true);
      job.set(
          "mapreduce.output.fileoutputformat.compress.codec",
          "com.hadoop.compression.lzo.LzopCodec");
      job.setBoolean("fs.file.impl.disable.cache", true);
      job.setLong("fs.local.block.size", new File(input.toUri()).length() / 3);
      job.setMapperClass(InverseMapper.class);
      job.setOutputKeyClass(Text.class);
      job.setOutputValueClass(LongWritable.class);
      File output = new File(folder.getRoot(), codec);
      FileInputFormat.setInputPaths(job, input);
      FileOutputFormat.setOutputPath(job, new Path(output.toURI()));

      Counters counters = JobClient.runJob(job).getCounters();
      assertEquals(3, counters.getCounter(TaskCounter.SHUFFLED_MAPS));
      assertTrue(
          counters.getCounter(TaskCounter.MAP_OUTPUT_MATERIALIZED_BYTES)
              < 0.7 * counters.getCounter(TaskCounter.MAP_OUTPUT_BYTES));
      byte[] result = lzop(Files.readAllBytes(new File(output, "part-00000.lzo").toPath()), "-d");
      List<String> found = new ArrayList<>(lines(result));
      found.replaceAll(line -> line.substring(0, line.indexOf('\t')));
      assertTrue(expected.equals(found));
    }
  }
}
