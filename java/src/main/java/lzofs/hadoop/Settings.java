package lzofs.hadoop;

import com.hadoop.compression.lzo.LzoCodec;
import com.hadoop.compression.lzo.LzoInputFormatCommon;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.apache.hadoop.conf.Configuration;

/** Every setting that the jar reads. */
public final class Settings {
  static final String NATIVE_DIR = "lzofs.native.dir";
  static final String CODECS = "io.compression.codecs";
  static final String DELIMITER = "textinputformat.record.delimiter";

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
    conf.set(LzoCodec.LZO_COMPRESSOR_KEY, compressor);
    conf.setInt(LzoCodec.LZO_BUFFER_SIZE_KEY, bufferSize);
    return conf;
  }

  String nativeDir() {
    String fallback = System.getProperty(NATIVE_DIR, System.getProperty("java.io.tmpdir"));
    return conf.getTrimmed(NATIVE_DIR, fallback);
  }

  boolean allowsTruncated() {
    return conf.getBoolean("lzofs.allow.truncated", false);
  }

  /** For the native library: 1 allows a missing end marker, and 2 any truncation. */
  int allowedEndings() {
    return (conf.getBoolean("lzofs.allow.unterminated", false) ? 1 : 0)
        | (allowsTruncated() ? 2 : 0);
  }

  boolean mustScan() {
    return conf.getBoolean("lzofs.scan", false);
  }

  boolean ignoresNonLzo() {
    return LzoInputFormatCommon.getIgnoreNonLzoProperty(conf);
  }

  /** Null if LF, CR and CRLF end a line. */
  byte[] delimiter() {
    String delimiter = conf.get(DELIMITER, "");
    return delimiter.isEmpty() ? null : delimiter.getBytes(StandardCharsets.UTF_8);
  }

  /**
   * As {@code ||} does: in {@code |||}, only a reader from the top knows where the delimiter is.
   */
  boolean delimiterOverlapsItself() {
    String delimiter = conf.get(DELIMITER, "");
    return IntStream.range(1, delimiter.length())
        .anyMatch(shift -> delimiter.startsWith(delimiter.substring(shift)));
  }

  /** Hive skips a table's header and footer in each split of a plain {@code SELECT}. */
  boolean keepsFilesWhole() {
    return conf.getInt("skip.header.line.count", 0) > 0
        || conf.getInt("skip.footer.line.count", 0) > 0
        || delimiterOverlapsItself();
  }

  /** Whether the user has chosen between the {@code Split} and {@code Unsplit} codecs. */
  boolean namesOwnCodec() {
    return conf.get(CODECS, "").contains("lzofs.hadoop.");
  }

  int maxLineLength() {
    return conf.getInt("mapreduce.input.linerecordreader.line.maxlength", Integer.MAX_VALUE);
  }

  /** Bounds what is written, since hadoop-lzo reads no block that is larger than its buffer. */
  public int bufferSize() {
    int size = conf.getInt(LzoCodec.LZO_BUFFER_SIZE_KEY, MAX_BUFFER_SIZE);
    return Math.max(MIN_BUFFER_SIZE, Math.min(size, MAX_BUFFER_SIZE));
  }

  /** From 1 to 9, as in lzop. */
  public int level() {
    String name = conf.getTrimmed(LzoCodec.LZO_COMPRESSOR_KEY, "LZO1X_1");
    int level = Math.min(conf.getInt(LzoCodec.LZO_COMPRESSION_LEVEL_KEY, 0), 9);
    if (name.equals("LZO1X_999")) {
      return level > 0 ? Math.max(level, FIRST_BEST_LEVEL) : 8;
    }
    if (!Arrays.asList("LZO1X_1", "LZO1X_11", "LZO1X_12", "LZO1X_15").contains(name)) {
      throw otherFamily(LzoCodec.LZO_COMPRESSOR_KEY, name);
    }
    return level >= FIRST_BEST_LEVEL ? level : 3;
  }

  /** Only this setting says which family of LZO a stream with no header is in. */
  public void checkDecompressor() {
    String name = conf.getTrimmed(LzoCodec.LZO_DECOMPRESSOR_KEY, "LZO1X");
    if (!name.startsWith("LZO1X")) {
      throw otherFamily(LzoCodec.LZO_DECOMPRESSOR_KEY, name);
    }
  }

  private static IllegalArgumentException otherFamily(String setting, String name) {
    return new IllegalArgumentException(
        setting + " is " + name + ", but lzofs reads and writes only LZO1X");
  }
}
