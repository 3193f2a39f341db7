package lzofs.hadoop;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static lzofs.hadoop.Samples.bytes;
import static lzofs.hadoop.Samples.conf;
import static lzofs.hadoop.Samples.lines;
import static lzofs.hadoop.Samples.phones;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import com.hadoop.mapred.DeprecatedLzoTextInputFormat;
import com.hadoop.mapreduce.LzoTextInputFormat;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.hadoop.mapred.FileInputFormat;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.RecordReader;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;
import org.apache.hadoop.mapreduce.lib.input.TextInputFormat;
import org.apache.hadoop.util.LineReader;
import org.junit.Before;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

/** A job that was right under hadoop-lzo gives the same records, with no setting changed. */
public class SameAnswersTest {
  private static final byte[] CONTENT = phones(30_000);
  private static final int SPLIT_SIZE = 100_000;
  private static final String DELIMITER = "textinputformat.record.delimiter";
  private static final Reader[] LZO_FORMATS = {Reader.LZO, Reader.OLD_LZO};

  @Rule public final TemporaryFolder folder = new TemporaryFolder();

  private FileBuilder built;
  private Path file;

  @Before
  public void writeFile() throws Exception {
    writeFile(CONTENT);
  }

  private void writeFile(byte[] content) throws Exception {
    built = new FileBuilder().member(content, true, () -> 20_000);
    file = Samples.write(folder.getRoot(), "a.lzo", built.bytes());
  }

  private void writeIndex(byte[] index) throws IOException {
    Samples.write(folder.getRoot(), "a.lzo.index", index);
  }

  private JobConf job(String... settings) {
    JobConf job = conf(settings);
    FileInputFormat.setInputPaths(job, file);
    job.setLong("mapreduce.input.fileinputformat.split.maxsize", SPLIT_SIZE);
    return job;
  }

  private static FileSplit inNewApi(Object split) {
    if (split instanceof FileSplit) {
      return (FileSplit) split;
    }
    org.apache.hadoop.mapred.FileSplit old = (org.apache.hadoop.mapred.FileSplit) split;
    return new FileSplit(old.getPath(), old.getStart(), old.getLength(), null);
  }

  private InputStream decode(FSDataInputStream in) throws IOException {
    return new CompressionCodecFactory(conf()).getCodec(file).createInputStream(in);
  }

  /**
   * As readers made for hadoop-lzo do: seek to the split's start, and watch the file's position.
   */
  private List<String> readBySeeking(Object... splits) throws IOException {
    List<String> lines = new ArrayList<>();
    for (Object each : splits) {
      FileSplit split = inNewApi(each);
      FSDataInputStream in = file.getFileSystem(conf()).open(file);
      try (LineReader reader = new LineReader(decode(in))) {
        Text line = new Text();
        if (split.getStart() > 0) {
          in.seek(split.getStart());
          reader.readLine(line);
        }
        while (in.getPos() <= split.getStart() + split.getLength() && reader.readLine(line) > 0) {
          lines.add(line.toString());
        }
      }
    }
    return lines;
  }

  /** What subclasses of the two LZO formats plan. */
  private List<Object[]> plansOfSubclasses() throws IOException {
    DeprecatedLzoTextInputFormat old = new DeprecatedLzoTextInputFormat() {};
    old.configure(job());
    return Arrays.asList(
        new LzoTextInputFormat() {}.getSplits(Reader.task(job())).toArray(),
        old.getSplits(job(), 5));
  }

  /** As many XML and in-house formats do. */
  @Test
  public void aSubclassOfTextInputFormatMayReadTheCodecsStreamToItsEnd() throws Exception {
    writeIndex(built.index());
    Path deflate =
        Samples.write(
            folder.getRoot(),
            "a.lzo_deflate",
            new FileBuilder().groups(CONTENT, () -> 9999, 9999).bytes());
    for (Path each : Arrays.asList(file, deflate)) {
      file = each;
      org.apache.hadoop.mapred.TextInputFormat old =
          new org.apache.hadoop.mapred.TextInputFormat() {};
      old.configure(job());
      Object[] planned = new TextInputFormat() {}.getSplits(Reader.task(job())).toArray();
      for (Object[] splits : Arrays.asList(planned, old.getSplits(job(), 2))) {
        int rows = 0;
        for (Object split : splits) {
          Path path = inNewApi(split).getPath();
          rows += lines(Samples.readAll(decode(path.getFileSystem(conf()).open(path)))).size();
        }
        assertEquals(30_000, rows);
      }
    }
  }

  /** Hive 2 and 3 look for a footer in each piece that their Combine format hands to a reader. */
  @Test
  public void theCombineFormatsLeaveAFileInOnePiece() throws Exception {
    writeIndex(built.index());
    Object[] splits = Reader.OLD_COMBINE.plan(conf(), file, SPLIT_SIZE);
    assertEquals(1, splits.length);
    assertEquals(1, ((org.apache.hadoop.mapred.lib.CombineFileSplit) splits[0]).getNumPaths());
  }

  @Test
  public void keysFromTextInputFormatAreOffsetsInTheText() throws Exception {
    TextInputFormat format = new TextInputFormat();
    long offset = 0;
    for (InputSplit split : format.getSplits(Reader.task(job()))) {
      try (RecordReader<LongWritable, Text> reader =
          format.createRecordReader(split, Reader.task(job()))) {
        reader.initialize(split, Reader.task(job()));
        for (; reader.nextKeyValue(); offset += reader.getCurrentValue().getLength() + 1) {
          assertEquals(offset, reader.getCurrentKey().get());
        }
      }
    }
    assertEquals(CONTENT.length, offset);
  }

  @Test
  public void aHeaderOrAFooterKeepsAFileWhole() throws Exception {
    for (int round = 0; round < 2; round++, writeIndex(built.index())) {
      for (Reader reader : LZO_FORMATS) {
        for (String setting : Arrays.asList("skip.header.line.count", "skip.footer.line.count")) {
          assertEquals(1, reader.plan(conf(setting, "1"), file, SPLIT_SIZE).length);
          assertTrue(reader.plan(conf(setting, "0"), file, SPLIT_SIZE).length >= 4);
        }
      }
    }
    // Hive may reuse a format that was configured for another table.
    DeprecatedLzoTextInputFormat reused = new DeprecatedLzoTextInputFormat();
    reused.configure(job());
    assertEquals(1, reused.getSplits(job("skip.header.line.count", "1"), 5).length);
    reused.configure(job("skip.header.line.count", "1"));
    assertEquals(5, reused.getSplits(job(), 5).length);
  }

  @Test
  public void aDelimiterThatCanOverlapItselfKeepsAFileWhole() throws Exception {
    for (String delimiter : Arrays.asList("||", "\n\n", "\r\n\r\n", "|~|")) {
      Random random = new Random(1);
      StringBuilder text = new StringBuilder();
      while (text.length() < 900_000) {
        text.append(random.nextInt(4) == 0 ? random.nextInt() : delimiter);
        text.append(random.nextInt(4) == 0 ? delimiter.substring(1) : "");
      }
      writeFile(bytes(text.toString()));
      Path plain = Samples.write(folder.getRoot(), "plain", text.toString().getBytes(ISO_8859_1));
      JobConf conf = conf(DELIMITER, delimiter);
      List<String> expected = Reader.STOCK.read(conf, plain, Arrays.asList((long) text.length()));
      for (Reader reader : Reader.OF_FILES) {
        assertTrue(expected.equals(reader.read(conf, reader.plan(conf, file, SPLIT_SIZE))));
        // A split that another planner made fails.
        JobConf splitting = Samples.splitting(DELIMITER, delimiter);
        List<Long> cuts = Arrays.asList(50_000L, (long) built.bytes().length);
        Exception error = assertThrows(IOException.class, () -> reader.read(splitting, file, cuts));
        assertTrue(error.getMessage(), error.getMessage().contains("can overlap itself"));
      }
    }
    for (String delimiter : Arrays.asList("|", "\r\n", "<END>", "~~|")) {
      assertTrue(Reader.LZO.plan(conf(DELIMITER, delimiter), file, SPLIT_SIZE).length > 1);
    }
  }

  @Test
  public void tasksOfBothJarsCanShareAJobThatIsCutAtAnIndex() throws Exception {
    writeIndex(built.index());
    for (Reader reader : LZO_FORMATS) {
      Object[] splits = reader.plan(conf(), file, SPLIT_SIZE);
      assertTrue(splits.length >= 4);
      for (int turn = 0; turn < 2; turn++) {
        List<String> found = new ArrayList<>();
        for (int task = 0; task < splits.length; task++) {
          assertTrue(splits[task].getClass().getName().startsWith("org.apache.hadoop."));
          Object[] split = {splits[task]};
          found.addAll(task % 2 == turn ? reader.read(conf(), split) : readBySeeking(split));
        }
        assertTrue(lines(CONTENT).equals(found));
      }
    }
  }

  /** hadoop-lzo's tasks would ignore the delimiter. */
  @Test
  public void underADelimiterEverySplitIsOfAClassOfOurOwn() throws Exception {
    writeIndex(built.index());
    for (Reader reader : LZO_FORMATS) {
      for (String delimiter : Arrays.asList(",", "||")) {
        for (int size : new int[] {SPLIT_SIZE, 100 * SPLIT_SIZE}) {
          for (Object split : reader.plan(conf(DELIMITER, delimiter), file, size)) {
            assertTrue(split.getClass().getName().startsWith(LzofsSplit.class.getName()));
          }
        }
      }
    }
  }

  /** {@code InstallationTest} shows that a node with hadoop-lzo refuses them. */
  @Test
  public void splitsWithNoIndexAreOfAClassOfOurOwn() throws Exception {
    for (Reader reader : LZO_FORMATS) {
      Object[] splits = reader.plan(conf(), file, SPLIT_SIZE);
      assertTrue(splits.length >= 4);
      for (Object split : splits) {
        assertTrue(split.getClass().getName().startsWith(LzofsSplit.class.getName()));
      }
    }
  }

  @Test
  public void aSubclassOfAnLzoFormatIsCutAtTheIndexOrElseWhole() throws Exception {
    for (Object[] splits : plansOfSubclasses()) {
      assertEquals(1, splits.length);
      assertTrue(lines(CONTENT).equals(readBySeeking(splits)));
    }
    writeIndex(built.index());
    for (Object[] splits : plansOfSubclasses()) {
      assertTrue(splits.length >= 4);
      assertTrue(lines(CONTENT).equals(readBySeeking(splits)));
    }
  }

  @Test
  public void theUnsplitCodecsMakeTheLzoFormatsCutOnlyAtAnIndex() throws Exception {
    String codecs = "lzofs.hadoop.UnsplitLzoCodec,lzofs.hadoop.UnsplitLzopCodec";
    JobConf conf = conf("io.compression.codecs", codecs);
    for (Reader reader : LZO_FORMATS) {
      assertEquals(1, reader.plan(conf, file, SPLIT_SIZE).length);
    }
    writeIndex(built.index());
    for (Reader reader : LZO_FORMATS) {
      Object[] splits = reader.plan(conf, file, SPLIT_SIZE);
      assertTrue(splits.length >= 4);
      assertTrue(lines(CONTENT).equals(readBySeeking(splits)));
    }
  }

  @Test
  public void anIndexThatDoesNotFitCountsAsAbsent() throws Exception {
    byte[] right = built.index();
    byte[] unordered = right.clone();
    ByteBuffer.wrap(unordered).putLong(80, built.offsets.get(2));
    for (byte[] stale :
        Arrays.asList(
            new byte[0],
            new byte[right.length],
            unordered,
            Arrays.copyOf(right, right.length - 8),
            Arrays.copyOf(right, right.length - 3),
            new FileBuilder().member(phones(29_000), true, () -> 20_000).index(),
            new FileBuilder().member(phones(31_000), true, () -> 20_000).index())) {
      writeIndex(stale);
      plansOfSubclasses().forEach(splits -> assertEquals(1, splits.length));
      splitsWithNoIndexAreOfAClassOfOurOwn();
    }
    // hadoop-lzo indexes only the first member.
    writeIndex(right);
    Samples.write(folder.getRoot(), "a.lzo", built.member(CONTENT, true, () -> 20_000).bytes());
    plansOfSubclasses().forEach(splits -> assertEquals(1, splits.length));
  }
}
