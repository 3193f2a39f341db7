package lzofs.hadoop;

import static lzofs.hadoop.Samples.bytes;
import static lzofs.hadoop.Samples.join;
import static lzofs.hadoop.Samples.lines;
import static lzofs.hadoop.Samples.lzop;
import static lzofs.hadoop.Samples.noise;
import static lzofs.hadoop.Samples.phones;
import static lzofs.hadoop.Samples.splitting;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import com.hadoop.compression.lzo.LzoCodec;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.TreeSet;
import java.util.function.IntSupplier;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.compress.SplitCompressionInputStream;
import org.apache.hadoop.io.compress.SplittableCompressionCodec.READ_MODE;
import org.apache.hadoop.mapred.JobConf;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

/** Each line is read once, for any cuts. {@code -Dlzofs.seed=N} picks other cases. */
public class SplitsTest {
  private static final long SEED = Long.getLong("lzofs.seed", 0) << 20;
  private static final String[] DELIMITERS = {null, null, null, "|", "\r\n", "<END>"};

  @Rule public final TemporaryFolder folder = new TemporaryFolder();

  private enum Kind {
    CHECKSUMS,
    NO_CHECKSUMS,
    MEMBERS,
    NESTED,
    DEFLATE,
    DEFLATE_IN_LARGE_GROUPS
  }

  /** Tiny blocks put every kind of line end on a block's edge. */
  @Test
  public void smallFilesGiveTheLinesOfThePlainText() throws Exception {
    for (int round = 0; round < 360; round++) {
      Random random = new Random(SEED + round);
      check(round, random, random.nextInt(1 << random.nextInt(15)), 2 << random.nextInt(11));
    }
  }

  /** Only these are long enough for the search. */
  @Test
  public void largeFilesGiveTheLinesOfThePlainText() throws Exception {
    for (int round = 0; round < 12; round++) {
      Random random = new Random(SEED + round);
      check(round, random, 3 << 20, 4096 << random.nextInt(7));
    }
  }

  private void check(int round, Random random, int len, int maxBlock) throws Exception {
    Kind kind = Kind.values()[round % Kind.values().length];
    String delimiter = DELIMITERS[random.nextInt(DELIMITERS.length)];
    JobConf conf =
        delimiter == null ? splitting() : splitting("textinputformat.record.delimiter", delimiter);
    byte[] content = text(random, len, delimiter);
    if (kind == Kind.NESTED) {
      int innerBlock = 1 + random.nextInt(maxBlock);
      content = new FileBuilder().member(content, true, () -> innerBlock).bytes();
    }
    FileBuilder file = build(kind, content, random, () -> 1 + random.nextInt(maxBlock));
    boolean isDeflate = kind.name().startsWith("DEFLATE");
    Path path = write(isDeflate ? "a.lzo_deflate" : "a.lzo", file.bytes());
    write("a.lzo.index", new FileBuilder().member(phones(round), true, () -> 999).index());

    TreeSet<Long> cuts = cuts(random, file);
    List<Long> whole = Collections.singletonList((long) content.length);
    List<String> expected = Reader.STOCK.read(conf, write("plain", content), whole);
    for (Reader reader : Reader.OF_FILES) {
      String what = String.format("round %d, %s, %s, cuts %s", round, kind, reader, cuts);
      List<String> found = reader.read(conf, path, cuts);
      assertEquals(what, expected.size(), found.size());
      assertTrue(what, expected.equals(found));
    }
  }

  private static FileBuilder build(Kind kind, byte[] content, Random random, IntSupplier lengths)
      throws Exception {
    FileBuilder file = new FileBuilder();
    switch (kind) {
      case DEFLATE:
        return file.groups(content, lengths, Integer.MAX_VALUE / 2);
      case DEFLATE_IN_LARGE_GROUPS:
        return file.groups(content, () -> 4 * lengths.getAsInt(), lengths.getAsInt());
      case MEMBERS:
        for (int at = 0; at < content.length; ) {
          int end = Math.min(content.length, at + random.nextInt(content.length / 2 + 2));
          file.member(Arrays.copyOfRange(content, at, end), random.nextInt(4) > 0, lengths);
          at = end;
        }
        return file;
      default:
        return file.member(content, kind != Kind.NO_CHECKSUMS, lengths);
    }
  }

  /** Lines that are empty, short or longer than a block, with false starts of the delimiter. */
  private static byte[] text(Random random, int len, String delimiter) {
    String[] ends = {"\n", "\r", "\r\n"};
    String[] words = {"Nokia,", "2016-9-16", "<EN", "\t", "\u0001", "\u008a\u008d"};
    StringBuilder text = new StringBuilder(random.nextInt(5) == 0 ? "\u00ef\u00bb\u00bf" : "");
    int longest = Math.max(len / 4000, 3);
    while (text.length() < len) {
      int count = random.nextInt(300) == 0 ? random.nextInt(len / 50 + 1) : random.nextInt(longest);
      for (; count > 0; count--) {
        text.append(words[random.nextInt(words.length)]).append(random.nextInt(100_000));
      }
      text.append(delimiter == null ? ends[random.nextInt(ends.length)] : delimiter);
    }
    return bytes(random.nextBoolean() ? text.toString() : text.substring(0, len));
  }

  /** Anywhere, on and beside block starts, and in the last bytes. The last is the file's size. */
  private static TreeSet<Long> cuts(Random random, FileBuilder file) {
    int size = file.bytes().length;
    TreeSet<Long> cuts = new TreeSet<>();
    for (int count = random.nextInt(6); count >= 0 && !file.offsets.isEmpty(); count--) {
      cuts.add((long) random.nextInt(size));
      cuts.add(file.offsets.get(random.nextInt(file.offsets.size())) + random.nextInt(3) - 1);
    }
    cuts.add(size - (long) random.nextInt(100));
    cuts.add((long) random.nextInt(100));
    cuts.removeIf(cut -> cut <= 0 || cut > size);
    cuts.add((long) size);
    return cuts;
  }

  @Test
  public void aTaskReadsLittleMoreThanItsSplit() throws Exception {
    byte[] content = phones(800_000);
    for (byte[] file : Arrays.asList(lzop(content), Samples.compress(new LzoCodec(), content))) {
      int size = file.length;
      for (int[] split : new int[][] {{0, 1 << 20}, {7 << 20, 8 << 20}, {size - 100, size}}) {
        WatchedFile watched = new WatchedFile(file);
        try (SplitCompressionInputStream in =
            new SplitLzopCodec()
                .createInputStream(watched.open(), null, split[0], split[1], READ_MODE.BYBLOCK)) {
          byte[] buffer = new byte[4096];
          while (in.getPos() <= split[1] && in.read(buffer) > 0) {}
        }
        assertTrue(watched.bytesRead <= split[1] - split[0] + (4 << 20));
        assertEquals("a seek back makes S3A ask for each 64 KiB", 0, watched.seeksBack);
        assertTrue("it walked from the top", watched.touched.get(3 << 20, 6 << 20).isEmpty());
      }
    }
  }

  /** As spark-xml reads: by characters, until a record would start past the split's end. */
  @Test
  public void anInputStreamReaderFetchesNoBlockEarly() throws Exception {
    Random random = new Random(SEED);
    StringBuilder text = new StringBuilder();
    for (int record = 0; record < 20_000; record++) {
      text.append('<').append(record).append(">\r\n");
    }
    FileBuilder file =
        new FileBuilder().member(bytes(text.toString()), true, () -> 1 + random.nextInt(20_000));
    for (int round = 0; round < 30; round++) {
      int records = 0;
      long start = 0;
      for (long end : cuts(random, file)) {
        SplitCompressionInputStream in =
            new SplitLzopCodec()
                .createInputStream(
                    new WatchedFile(file.bytes()).open(), null, start, end, READ_MODE.BYBLOCK);
        try (InputStreamReader characters = new InputStreamReader(in, StandardCharsets.UTF_8)) {
          for (int next; (next = characters.read()) >= 0 && in.getPos() <= end; ) {
            records += next == '<' ? 1 : 0;
          }
        }
        start = end;
      }
      assertEquals(20_000, records);
    }
  }

  /** The search expects no block that is much larger than the first. */
  @Test
  public void aSearchThatWasFooledFailsTheJobAndScanningCuresIt() throws Exception {
    byte[] nested = lzop(noise(1, 3 << 20));
    byte[] content = join(bytes("first\n"), nested);
    int[] blocks = {0};
    FileBuilder file =
        new FileBuilder().member(content, true, () -> blocks[0]++ == 0 ? 6 : 4 << 20);
    Path path = write("a.lzo", file.bytes());
    List<Long> cuts = Arrays.asList(1500_000L, (long) file.bytes().length);
    List<String> expected = Reader.STOCK.read(splitting(), path, cuts.subList(1, 2));
    for (Reader reader : Reader.OF_FILES) {
      IOException error =
          assertThrows(IOException.class, () -> reader.read(splitting(), path, cuts.subList(0, 1)));
      assertTrue(error.getMessage(), error.getMessage().contains("lzofs.scan"));
      assertTrue(expected.equals(reader.read(splitting("lzofs.scan", "true"), path, cuts)));
    }
  }

  @Test
  public void aTruncatedFileFailsUnlessThatIsAllowed() throws Exception {
    byte[] content = phones(150_000);
    FileBuilder whole = new FileBuilder().member(content, true, () -> 100_000);
    long last = whole.offsets.get(40);
    byte[] good = Arrays.copyOf(whole.bytes(), (int) last);
    byte[] lost = Arrays.copyOfRange(whole.bytes(), (int) last, whole.bytes().length);
    byte[] appendedRaw = join(new byte[4], content);
    for (byte[] tail :
        Arrays.asList(
            new byte[0], Arrays.copyOf(lost, 5), Arrays.copyOf(lost, 5000), appendedRaw)) {
      Path path = write("cut.lzo", join(good, tail));
      long size = last + tail.length;
      long offset = tail == appendedRaw ? last + 4 : last;
      List<Long> cuts = Arrays.asList(1_000_000L, last - 1, (last + size) / 2, size);
      for (Reader reader : Reader.OF_FILES) {
        String message =
            assertThrows(IOException.class, () -> reader.read(splitting(), path, cuts))
                .getMessage();
        assertTrue(message, message.contains("cut.lzo: truncated at offset " + offset + ": "));
        // Flink never closes its stream, so its files end after a whole block.
        String cure = tail.length == 0 ? "lzofs.allow.unterminated" : "lzofs.allow.truncated";
        assertTrue(message, message.contains(cure + "=true"));
        if (tail.length > 0) {
          JobConf conf = splitting("lzofs.allow.unterminated", "true");
          assertThrows(IOException.class, () -> reader.read(conf, path, cuts));
        }
        List<String> found = reader.read(splitting(cure, "true"), path, cuts);
        assertTrue(lines(Arrays.copyOf(content, 4_000_000)).equals(found));
      }
    }
  }

  @Test
  public void linesPastTheLimitAreSkippedAsByHadoop() throws Exception {
    byte[] content = bytes("\u00ef\u00bb\u00bf123\n1234\n12345678\n\n12");
    JobConf conf = splitting("mapreduce.input.linerecordreader.line.maxlength", "5");
    byte[] file = lzop(content);
    for (Reader reader : Reader.OF_FILES) {
      List<Long> whole = Collections.singletonList((long) file.length);
      assertEquals(Arrays.asList("123", "", "12"), reader.read(conf, write("a.lzo", file), whole));
    }
  }

  private Path write(String name, byte[] bytes) throws IOException {
    return Samples.write(folder.getRoot(), name, bytes);
  }
}
