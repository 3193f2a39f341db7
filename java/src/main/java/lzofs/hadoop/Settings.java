package lzofs.hadoop;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;

/** Every setting that the jar reads. */
public final class Settings {
  static final String NATIVE_DIR = "lzofs.native.dir";
  static final String IGNORE_NON_LZO = "lzo.text.input.format.ignore.nonlzo";
  private static final String LZO = "io.compression.codec.lzo.";

  /** The largest block that lzop reads. */
  private static final int MAX_BUFFER_SIZE = 256 << 10;

  /** Leaves room for content beside what a chunk may grow by. */
  private static final int MIN_BUFFER_SIZE = 128;

  /** As in lzop, the levels from this one on choose the best compressor. */
  private static final int FIRST_BEST_LEVEL = 7;

  private final Configuration conf;

  /** A codec that was made with {@code new} has no configuration, and gets the defaults. */
  public Settings(Configuration conf) {
    this.conf = conf == null ? new Configuration(false) : conf;
  }

  /** For the constructors that take these two in place of a configuration. */
  public static Configuration forWriting(String compressor, int bufferSize) {
    Configuration conf = new Configuration(false);
    conf.set(LZO + "compressor", compressor);
    conf.setInt(LZO + "buffersize", bufferSize);
    return conf;
  }

  String nativeDir() {
    String fallback = System.getProperty(NATIVE_DIR, System.getProperty("java.io.tmpdir"));
    return conf.getTrimmed(NATIVE_DIR, fallback);
  }

  boolean allowsTruncated() {
    return conf.getBoolean("lzofs.allow.truncated", false);
  }

  boolean mustScan() {
    return conf.getBoolean("lzofs.scan", false);
  }

  boolean ignoresNonLzo() {
    return conf.getBoolean(IGNORE_NON_LZO, true);
  }

  /** Null if LF, CR and CRLF end a line. */
  byte[] delimiter() {
    String delimiter = conf.get("textinputformat.record.delimiter", "");
    return delimiter.isEmpty() ? null : delimiter.getBytes(StandardCharsets.UTF_8);
  }

  int maxLineLength() {
    return conf.getInt("mapreduce.input.linerecordreader.line.maxlength", Integer.MAX_VALUE);
  }

  /** Bounds what is written, since hadoop-lzo reads no block that is larger than its buffer. */
  public int bufferSize() {
    int size = conf.getInt(LZO + "buffersize", MAX_BUFFER_SIZE);
    return Math.max(MIN_BUFFER_SIZE, Math.min(size, MAX_BUFFER_SIZE));
  }

  /** From 1 to 9, as in lzop. */
  public int level() {
    String name = conf.getTrimmed(LZO + "compressor", "LZO1X_1");
    int level = Math.min(conf.getInt(LZO + "compression.level", 0), 9);
    if (name.equals("LZO1X_999")) {
      return level > 0 ? Math.max(level, FIRST_BEST_LEVEL) : 8;
    }
    if (!Arrays.asList("LZO1X_1", "LZO1X_11", "LZO1X_12", "LZO1X_15").contains(name)) {
      throw otherFamily("compressor", name);
    }
    return level >= FIRST_BEST_LEVEL ? level : 3;
  }

  /** Only this setting says which family of LZO a stream with no header is in. */
  public void checkDecompressor() {
    String name = conf.getTrimmed(LZO + "decompressor", "LZO1X");
    if (!name.startsWith("LZO1X")) {
      throw otherFamily("decompressor", name);
    }
  }

  private static IllegalArgumentException otherFamily(String setting, String name) {
    return new IllegalArgumentException(
        LZO + setting + " is " + name + ", but lzofs reads and writes only LZO1X");
  }
}
