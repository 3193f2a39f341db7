package lzofs.hadoop;

import static lzofs.hadoop.Samples.conf;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import com.hadoop.compression.lzo.DistributedLzoIndexer;
import com.hadoop.compression.lzo.LzoIndexer;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.math.BigInteger;
import java.nio.file.Files;
import java.security.MessageDigest;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.hadoop.fs.ChecksumException;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.util.ReflectionUtils;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

/** The conformance corpus, which {@code make conformance} names in {@code LZOFS_CORPUS}. */
public class ConformanceTest {
  private static final File CORPUS = new File(System.getenv("LZOFS_CORPUS"));
  private static final Pattern DAMAGE = Pattern.compile("(.*): (\\w+) at offset \\d+: .+");

  @Rule public final TemporaryFolder folder = new TemporaryFolder();

  private static List<String[]> rows(String table) throws IOException {
    List<String> lines = Files.readAllLines(new File(CORPUS, table).toPath());
    assertTrue(lines.size() > 1);
    return lines.stream().skip(1).map(line -> line.split("\t")).collect(Collectors.toList());
  }

  private static Path path(String name) {
    return new Path(new File(CORPUS, name).toURI());
  }

  private static String sha256(byte[] bytes) throws Exception {
    byte[] digest = MessageDigest.getInstance("SHA-256").digest(bytes);
    return String.format("%064x", new BigInteger(1, digest));
  }

  @Test
  public void everyFileGivesItsOutcomeAndItsGoodBytes() throws Exception {
    List<String[]> rows = rows("expected.tsv");
    rows.addAll(rows("tables.tsv"));
    FileSystem fs = FileSystem.getLocal(conf());
    CompressionCodecFactory codecs = new CompressionCodecFactory(conf());
    for (String[] row : rows) {
      Path path = path(row[0]);
      ByteArrayOutputStream good = new ByteArrayOutputStream();
      String outcome;
      try (Log log = new Log();
          InputStream file = fs.open(path);
          InputStream in = codecs.getCodec(path).createInputStream(file)) {
        IOUtils.copyBytes(in, good, 4096, false);
        outcome = log.text().contains(row[0]) ? "warning" : "ok";
      } catch (ChecksumException error) {
        outcome = "corrupt";
      } catch (IOException error) {
        Matcher damage = DAMAGE.matcher(error.getMessage());
        assertTrue(error.getMessage(), damage.matches() && damage.group(1).endsWith(row[0]));
        outcome = damage.group(2);
      }
      // Hadoop's file system checks .crc files itself, and refuses a file beside another's.
      if (row[0].equals("tables/stale-crc.lzo")) {
        assertEquals("corrupt 0", outcome + " " + good.size());
        continue;
      }
      assertEquals(row[0], row[1] + " " + row[2], outcome + " " + good.size());
      assertEquals(row[0], row[3], sha256(good.toByteArray()));
    }
  }

  /** So tasks of both jars can share a job. */
  @Test
  public void eachOfHadoopLzosSplitsGivesItsRecords() throws Exception {
    JobConf conf = Samples.splitting();
    for (String[] row : rows("splits.tsv")) {
      long start = Long.parseLong(row[3]);
      for (Reader reader : Reader.OF_FILES) {
        Object[] split = {reader.split(path(row[0]), start, Long.parseLong(row[4]))};
        assertEquals(
            reader + " " + String.join(" ", row),
            Integer.parseInt(row[5]),
            reader.read(conf, split).size());
      }
    }
  }

  @Test
  public void theSequenceFilesRead() throws Exception {
    List<String[]> rows = rows("codecs.tsv");
    rows.removeIf(row -> !row[0].matches(".*lzo.*\\.seq"));
    assertTrue(rows.size() >= 5);
    for (String[] row : rows) {
      ByteArrayOutputStream text = new ByteArrayOutputStream();
      try (SequenceFile.Reader reader =
          new SequenceFile.Reader(conf(), SequenceFile.Reader.file(path(row[0])))) {
        Writable key = (Writable) ReflectionUtils.newInstance(reader.getKeyClass(), null);
        for (Text value = new Text(); reader.next(key, value); text.write('\n')) {
          text.write(value.getBytes(), 0, value.getLength());
        }
      }
      assertEquals(row[0], row[2], sha256(text.toByteArray()));
    }
  }

  /**
   * Like {@code lzofs index}, they refuse files of several members, which hadoop-lzo cuts short.
   */
  @Test
  public void bothCommandLinesWriteHadoopLzosIndexes() throws Exception {
    for (Class<?> main : new Class<?>[] {LzoIndexer.class, DistributedLzoIndexer.class}) {
      File copy = folder.newFolder();
      for (String[] row : rows("expected.tsv")) {
        Samples.write(copy, row[0], Files.readAllBytes(new File(CORPUS, row[0]).toPath()));
      }
      String output = Samples.runMain(1, main, copy.getPath());
      for (String[] row : rows("expected.tsv")) {
        File index = new File(copy, row[0] + ".index");
        boolean isJoined = output.contains(row[0] + ": it has 2 members");
        assertEquals(row[0], !index.exists(), output.contains(row[0] + ": "));
        assertTrue(row[0], !isJoined || row[1].equals("warning"));
        if (!row[4].equals("-") && !isJoined) {
          assertEquals(row[0], row[4], sha256(Files.readAllBytes(index.toPath())));
        }
      }
    }
  }
}
