package lzofs.hadoop;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.Assert.assertEquals;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.mapred.JobConf;

/** Test data, and the real lzop. */
public final class Samples {
  public static final String SPLIT_CODECS =
      "lzofs.hadoop.SplitLzopCodec,lzofs.hadoop.SplitLzoCodec";

  private static final String[] BRANDS = {"Apple", "Huawei", "MI", "Nokia", "Oppo"};

  private Samples() {}

  /** {@code settings} are names and values in turn. */
  public static JobConf conf(String... settings) {
    JobConf conf = new JobConf();
    for (int at = 0; at < settings.length; at += 2) {
      conf.set(settings[at], settings[at + 1]);
    }
    return conf;
  }

  /** The same, with the codecs that split. */
  public static JobConf splitting(String... settings) {
    JobConf conf = conf(settings);
    conf.set("io.compression.codecs", SPLIT_CODECS);
    return conf;
  }

  /** Rows like the benchmark CSV's. They compress to about 16 bytes each. */
  public static byte[] phones(int rows) {
    Random random = new Random(rows);
    StringBuilder text = new StringBuilder();
    for (int row = 0; row < rows; row++) {
      text.append(row).append(",Role").append(random.nextInt(100));
      text.append(',').append(random.nextInt(100));
      text.append(',').append(BRANDS[random.nextInt(BRANDS.length)]);
      text.append(',').append(random.nextInt(20));
      text.append(",2016-").append(1 + random.nextInt(12)).append('-');
      text.append(1 + random.nextInt(28)).append('\n');
    }
    return bytes(text.toString());
  }

  public static byte[] noise(long seed, int len) {
    byte[] bytes = new byte[len];
    new Random(seed).nextBytes(bytes);
    return bytes;
  }

  /** One character for each byte, so that any content compares as text. */
  public static byte[] bytes(String text) {
    return text.getBytes(ISO_8859_1);
  }

  public static List<String> lines(byte[] content) {
    return Arrays.asList(new String(content, ISO_8859_1).split("\n"));
  }

  public static byte[] join(byte[]... pieces) {
    ByteArrayOutputStream joined = new ByteArrayOutputStream();
    for (byte[] piece : pieces) {
      joined.write(piece, 0, piece.length);
    }
    return joined.toByteArray();
  }

  /** Reads to the end, and closes. */
  public static byte[] readAll(InputStream in) throws IOException {
    ByteArrayOutputStream all = new ByteArrayOutputStream();
    IOUtils.copyBytes(in, all, 10_000, true);
    return all.toByteArray();
  }

  public static byte[] compress(CompressionCodec codec, byte[] content) throws IOException {
    ByteArrayOutputStream file = new ByteArrayOutputStream();
    try (OutputStream out = codec.createOutputStream(file)) {
      out.write(content);
    }
    return file.toByteArray();
  }

  public static Path write(File folder, String name, byte[] bytes) throws IOException {
    File file = new File(folder, name);
    Files.createDirectories(file.getParentFile().toPath());
    Files.write(file.toPath(), bytes);
    return new Path(file.toURI());
  }

  public static byte[] lzop(byte[] input, String... options) throws Exception {
    List<String> command = new ArrayList<>(Arrays.asList("lzop", "-c"));
    command.addAll(Arrays.asList(options));
    File file = File.createTempFile("lzofs-", ".input");
    try {
      Files.write(file.toPath(), input);
      return run(new ProcessBuilder(command).redirectInput(file), 0);
    } finally {
      Files.delete(file.toPath());
    }
  }

  /** Runs a class of the jar in a JVM of its own, and returns all that it printed. */
  public static String runMain(int status, Class<?> main, String... arguments) throws Exception {
    List<String> command = new ArrayList<>();
    command.add(System.getProperty("java.home") + "/bin/java");
    command.addAll(Arrays.asList("-XX:TieredStopAtLevel=1", "-Xcheck:jni", main.getName()));
    command.addAll(Arrays.asList(arguments));
    ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
    builder.environment().put("CLASSPATH", System.getProperty("java.class.path"));
    return new String(run(builder, status), ISO_8859_1);
  }

  /** Returns the output of a command, which must exit with {@code status}. */
  public static byte[] run(ProcessBuilder command, int status) throws Exception {
    Process process = command.redirectError(ProcessBuilder.Redirect.INHERIT).start();
    byte[] output = readAll(process.getInputStream());
    String shown = new String(output, 0, Math.min(output.length, 4000), ISO_8859_1);
    assertEquals(command.command() + "\n" + shown, status, process.waitFor());
    return output;
  }
}
