package lzofs.hadoop.bench;

import com.hadoop.compression.lzo.LzoCodec;
import com.hadoop.compression.lzo.LzopCodec;
import com.hadoop.mapreduce.LzoTextInputFormat;
import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.concurrent.Callable;
import lzofs.hadoop.Reader;
import lzofs.hadoop.Samples;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.io.IOUtils.NullOutputStream;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.RecordReader;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;
import org.apache.hadoop.mapreduce.lib.input.TextInputFormat;
import org.apache.hadoop.util.ReflectionUtils;

/**
 * The one-thread rows of {@code make bench ONLY=jar}. Arguments: the CSV and its .lzo.
 *
 * <p>The memory rows need a heap that is resident from the start, so that all growth is native.
 */
public final class Benchmark {
  private static final int WARM_UP_ROUNDS = 1;
  private static final int ROUNDS = 5;
  private static final double MIB = 1 << 20;
  private static final String BUFFER = "io.file.buffer.size";

  private final JobConf conf = Samples.conf(BUFFER, "65536");
  private final JobConf otherConf =
      Samples.conf(BUFFER, "65536", "io.compression.codecs", "io.airlift.compress.lzo.LzopCodec");
  private final CompressionCodec ours = new LzopCodec();
  private final CompressionCodec other = new io.airlift.compress.lzo.LzopCodec();
  private final byte[] buffer = new byte[64 << 10];
  private final File plain;
  private final File lzo;

  private Benchmark(File plain, File lzo) {
    this.plain = plain;
    this.lzo = lzo;
  }

  public static void main(String[] args) throws Exception {
    Benchmark benchmark = new Benchmark(new File(args[0]), new File(args[1]));
    benchmark.speed();
    benchmark.memory();
  }

  private void speed() throws Exception {
    System.out.println("| Work | Ours | aircompressor | Ratio | Target | Result |");
    System.out.println("|---|---|---|---|---|---|");
    row("The codec's stream", () -> stream(ours), () -> stream(other), 2);
    Callable<Long> records = () -> records(new LzoTextInputFormat(), conf, lzo);
    Callable<Long> otherRecords = () -> records(new TextInputFormat(), otherConf, lzo);
    row("Records from `LzoTextInputFormat`", records, otherRecords, 2);
    row(
        "The same, against the uncompressed file",
        records,
        () -> records(new TextInputFormat(), conf, plain),
        1);
    long[] sizes = new long[2];
    row("Writing `.lzo`", () -> write(ours, sizes, 0), () -> write(other, sizes, 1), 1.3);
    CompressionCodec otherBare =
        ReflectionUtils.newInstance(io.airlift.compress.lzo.LzoCodec.class, conf);
    long[] unused = new long[2];
    row(
        "Writing `.lzo_deflate`",
        () -> write(new LzoCodec(), unused, 0),
        () -> write(otherBare, unused, 1),
        1.3);
    double size = sizes[0] / (double) sizes[1];
    System.out.printf("%nIts .lzo has %.4f times as many bytes: %s.%n%n", size, verdict(size <= 1));
  }

  /** The two take turns, and must report the same amount of work. */
  private static void row(String work, Callable<Long> ours, Callable<Long> baseline, double target)
      throws Exception {
    double[][] millis = new double[2][ROUNDS];
    for (int round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
      long start = System.nanoTime();
      long amount = ours.call();
      long middle = System.nanoTime();
      if (baseline.call() != amount) {
        throw new IllegalStateException(work + ": the two disagree");
      }
      millis[0][Math.max(round, 0)] = (middle - start) / 1e6;
      millis[1][Math.max(round, 0)] = (System.nanoTime() - middle) / 1e6;
    }
    Arrays.stream(millis).forEach(Arrays::sort);
    double ratio = millis[1][ROUNDS / 2] / millis[0][ROUNDS / 2];
    System.out.printf(
        "| %s | %.0f ms | %.0f ms | %.2fx | %sx | %s |%n",
        work,
        millis[0][ROUNDS / 2],
        millis[1][ROUNDS / 2],
        ratio,
        target,
        verdict(ratio >= target));
  }

  private static String verdict(boolean isMet) {
    return isMet ? "met" : "missed";
  }

  private InputStream open(File file) throws IOException {
    return FileSystem.getLocal(conf).open(new Path(file.toURI()));
  }

  private long stream(CompressionCodec codec) throws IOException {
    long total = 0;
    try (InputStream in = codec.createInputStream(open(lzo))) {
      for (int count; (count = in.read(buffer)) >= 0; ) {
        total += count;
      }
    }
    return total;
  }

  private static RecordReader<LongWritable, Text> reader(
      TextInputFormat format, JobConf conf, File file, long start, long len) throws Exception {
    FileSplit split = new FileSplit(new Path(file.toURI()), start, len, null);
    TaskAttemptContext task = Reader.task(conf);
    RecordReader<LongWritable, Text> reader = format.createRecordReader(split, task);
    reader.initialize(split, task);
    return reader;
  }

  private static long records(TextInputFormat format, JobConf conf, File file) throws Exception {
    long total = 0;
    try (RecordReader<LongWritable, Text> reader = reader(format, conf, file, 0, file.length())) {
      while (reader.nextKeyValue()) {
        total += reader.getCurrentValue().getLength() + 1;
      }
    }
    return total;
  }

  private long write(CompressionCodec codec, long[] sizes, int slot) throws IOException {
    FSDataOutputStream file = new FSDataOutputStream(new NullOutputStream(), null);
    try (InputStream in = open(plain);
        OutputStream out = codec.createOutputStream(file)) {
      for (int count; (count = in.read(buffer)) >= 0; ) {
        out.write(buffer, 0, count);
      }
    }
    sizes[slot] = file.getPos();
    return plain.length();
  }

  private void memory() throws Exception {
    System.out.println("| Memory | Ours | Target | Result |\n|---|---|---|---|");
    // Many at once, each past both of its searches, so that no freed memory hides their size.
    RecordReader<?, ?>[] tasks = new RecordReader<?, ?>[64];
    double before = usedMib();
    for (int task = 0; task < tasks.length; task++) {
      tasks[task] = reader(new LzoTextInputFormat(), conf, lzo, (task + 1L) << 21, 1 << 21);
      while (tasks[task].nextKeyValue()) {}
    }
    double each = (usedMib() - before) / tasks.length;
    for (RecordReader<?, ?> task : tasks) {
      task.close();
    }
    memoryRow("A task, heap and native", each, 8);

    // The first ones also pay for compiling the code that they run.
    openAndClose(10_000);
    before = usedMib();
    openAndClose(10_000);
    memoryRow("Growth over 10,000 opened and closed streams", usedMib() - before, 8);

    byte[] content = Samples.phones(30_000);
    byte[] page = Samples.compress(new LzoCodec(), content);
    InputStream[] pages = new InputStream[1000];
    before = usedMib();
    for (int count = 0; count < pages.length; count++) {
      pages[count] = new LzoCodec().createInputStream(new ByteArrayInputStream(page));
      IOUtils.readFully(pages[count], content, 0, content.length);
    }
    each = (usedMib() - before) / pages.length;
    for (InputStream stream : pages) {
      stream.close();
    }
    memoryRow("A page of 1 MiB that is read and, as in Parquet, not closed", each, 0.1);
  }

  private static void memoryRow(String what, double mib, double target) {
    System.out.printf(
        "| %s | %.2f MiB | %s MiB | %s |%n", what, mib, target, verdict(mib <= target));
  }

  private void openAndClose(int streams) throws IOException {
    for (int count = 0; count < streams; count++) {
      try (InputStream in = ours.createInputStream(open(lzo))) {
        in.read();
      }
    }
  }

  /** The live heap plus the process's resident memory. Only differences mean anything. */
  private static double usedMib() throws IOException {
    System.gc();
    System.runFinalization();
    System.gc();
    long heap = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    String resident =
        Files.readAllLines(Paths.get("/proc/self/status")).stream()
            .filter(line -> line.startsWith("VmRSS:"))
            .findFirst()
            .orElseThrow(IOException::new);
    return (heap + 1024 * Long.parseLong(resident.replaceAll("\\D", ""))) / MIB;
  }
}
