package lzofs.hadoop.hive;

import static lzofs.hadoop.Samples.lines;
import static lzofs.hadoop.Samples.lzop;
import static lzofs.hadoop.hive.Warehouse.COUNT;
import static lzofs.hadoop.hive.Warehouse.INPUT_FORMATS;
import static lzofs.hadoop.hive.Warehouse.LZO_FORMAT;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import com.hadoop.compression.lzo.LzoCodec;
import com.hadoop.compression.lzo.LzoIndex;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import lzofs.hadoop.Reader;
import lzofs.hadoop.Samples;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.junit.AfterClass;
import org.junit.Before;
import org.junit.BeforeClass;
import org.junit.ClassRule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

/** {@code make demo-hive} at a hundredth of its size, and what else tables do. */
public class HiveTest {
  private static final byte[] PHONES = Samples.phones(110_000);
  private static final int SPLIT_SIZE = 1 << 20;

  @ClassRule public static final TemporaryFolder FOLDER = new TemporaryFolder();

  private static Warehouse hive;

  @BeforeClass
  public static void start() throws Exception {
    hive = new Warehouse(FOLDER.getRoot(), SPLIT_SIZE);
    hive.conf.setInt("mapreduce.job.maps", 1);
    hive.conf.setLong(Warehouse.MAX_SPLIT, SPLIT_SIZE);
  }

  @AfterClass
  public static void stop() throws Exception {
    hive.close();
  }

  private static Path put(String name, byte[] bytes) throws IOException {
    Path path = hive.fs.makeQualified(new Path(name));
    try (OutputStream out = hive.fs.create(path)) {
      out.write(bytes);
    }
    return path;
  }

  @Before
  public void nameNoCodec() throws IOException {
    hive.nameCodecs("");
  }

  /** {@code mappers} are those under each of Hive's input formats. */
  private static void assertCounts(String table, List<String> rows, int... mappers)
      throws Exception {
    Map<String, Long> counts = new TreeMap<>();
    rows.forEach(row -> counts.merge(row.split(",")[3], 1L, Long::sum));
    List<String> expected = new ArrayList<>();
    counts.forEach((brand, count) -> expected.add(brand + "\t" + count));
    for (int format = 0; format < INPUT_FORMATS.length; format++) {
      hive.conf.set("hive.input.format", INPUT_FORMATS[format]);
      assertEquals(INPUT_FORMATS[format], expected, hive.run(String.format(COUNT, table)));
      assertEquals(INPUT_FORMATS[format], mappers[format], hive.mappers());
    }
  }

  @Test
  public void anLzoTableSplitsUnderTheCombineFormatOnlyIfAskedTo() throws Exception {
    Path file = put("/phones/a.lzo", lzop(PHONES));
    hive.run(Warehouse.createTable("phones", LZO_FORMAT));
    assertCounts("phones", lines(PHONES), 1, 2);
    LzoIndex.createIndex(hive.fs, file);
    put("/phones/b.lzo.index.tmp", new byte[99]);
    hive.nameCodecs(Samples.SPLIT_CODECS);
    assertCounts("phones", lines(PHONES), 2, 2);
  }

  @Test
  public void theSplitCodecsSplitATextTableOfBothContainers() throws Exception {
    put("/mixed/a.lzo", lzop(PHONES));
    put("/mixed/b.lzo_deflate", Samples.compress(new LzoCodec(), PHONES));
    hive.run(Warehouse.createTable("mixed", "TEXTFILE"));
    hive.nameCodecs(Samples.SPLIT_CODECS);
    assertCounts("mixed", lines(Samples.join(PHONES, PHONES)), 3, 4);
  }

  /** Under the Combine format, Hive 4 skips neither in any file, not even a plain one. */
  @Test
  public void aHeaderAndAFooterAreSkippedOnce() throws Exception {
    byte[] header = Samples.bytes("id,role,score,brand,level,day\n");
    List<String> ids =
        IntStream.range(0, 109_991).mapToObj(Integer::toString).collect(Collectors.toList());
    hive.conf.set("hive.input.format", INPUT_FORMATS[1]);
    for (String format : Arrays.asList("TEXTFILE", LZO_FORMAT)) {
      String table = format.equals(LZO_FORMAT) ? "framed_lzo" : "framed_text";
      put("/" + table + "/a.lzo", lzop(Samples.join(header, PHONES)));
      hive.run(
          Warehouse.createTable(table, format)
              + " TBLPROPERTIES ('skip.header.line.count'='1', 'skip.footer.line.count'='9')");
      // Hive answers this with no job, and skips lines in each split.
      List<String> found = hive.run("SELECT id FROM " + table);
      assertEquals(format, ids.size(), found.size());
      assertTrue(format, ids.equals(found));
    }
    assertEquals(
        Collections.singletonList("109991\t0\t109990"),
        hive.run("SELECT count(*), min(id), max(id) FROM framed_lzo"));
  }

  @Test
  public void insertOverwriteWritesFilesThatLzopReads() throws Exception {
    put("/source/a.lzo", lzop(PHONES));
    hive.run(Warehouse.createTable("source", LZO_FORMAT));
    hive.run(Warehouse.createTable("copy", LZO_FORMAT));
    hive.conf.set("hive.exec.compress.output", "true");
    hive.conf.set(
        "mapreduce.output.fileoutputformat.compress.codec", "com.hadoop.compression.lzo.LzopCodec");
    try {
      hive.run("INSERT OVERWRITE TABLE copy SELECT * FROM source");
    } finally {
      hive.conf.set("hive.exec.compress.output", "false");
    }
    List<String> found = new ArrayList<>();
    for (FileStatus file : hive.fs.listStatus(new Path("/copy"))) {
      assertTrue(file.getPath().getName().endsWith(".lzo"));
      found.addAll(lines(lzop(Samples.readAll(hive.fs.open(file.getPath())), "-d")));
    }
    Collections.sort(found);
    assertTrue(lines(PHONES).stream().sorted().collect(Collectors.toList()).equals(found));
  }

  @Test
  public void damageInHdfsNamesTheFileAndFailsTheQuery() throws Exception {
    byte[] lzo = lzop(PHONES);
    Path file = put("/cut/a.lzo", Arrays.copyOf(lzo, lzo.length - 1000));
    for (Reader reader : Reader.OF_FILES) {
      JobConf conf = new JobConf(hive.fs.getConf());
      Object[] splits = reader.plan(conf, file, SPLIT_SIZE);
      String message =
          assertThrows(IOException.class, () -> reader.read(conf, splits)).getMessage();
      assertTrue(message, message.contains("/cut/a.lzo: truncated at offset"));
    }
    hive.run(Warehouse.createTable("cut", LZO_FORMAT));
    assertThrows(Exception.class, () -> hive.run(String.format(COUNT, "cut")));
  }
}
