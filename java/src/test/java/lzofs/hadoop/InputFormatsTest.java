package lzofs.hadoop;

import static lzofs.hadoop.Samples.bytes;
import static lzofs.hadoop.Samples.conf;
import static lzofs.hadoop.Samples.lines;
import static lzofs.hadoop.Samples.phones;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.junit.Before;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

/** Planning, and which files of a folder give rows. */
public class InputFormatsTest {
  private static final int SPLIT_SIZE = 100_000;

  @Rule public final TemporaryFolder folder = new TemporaryFolder();

  private final List<String> rows = new ArrayList<>();
  private Path table;

  @Before
  public void writeTable() throws Exception {
    File root = folder.getRoot();
    byte[] content = phones(30_000);
    FileBuilder lzo = new FileBuilder().member(content, true, () -> 20_000);
    Samples.write(root, "a.lzo", lzo.bytes());
    Samples.write(root, "a.lzo.index", lzo.index());
    Samples.write(root, "b.lzo.index.tmp", lzo.index());
    Samples.write(
        root, "c.lzo_deflate", new FileBuilder().groups(content, () -> 9999, 9999).bytes());
    Samples.write(root, "empty.lzo", new byte[0]);
    rows.addAll(lines(content));
    rows.addAll(lines(content));
    table = new Path(root.toURI());
  }

  @Test
  public void underTheSplitCodecsEveryFormatSplitsAndReadsNoIndex() throws Exception {
    for (Reader reader : EnumSet.complementOf(EnumSet.of(Reader.ELEPHANT_BIRD))) {
      // The old Combine format takes its codecs from the file system's settings, not the job's.
      JobConf conf = Samples.splitting("fs.file.impl.disable.cache", "true");
      long before = bytesRead();
      Object[] splits = reader.plan(conf, table, SPLIT_SIZE);
      assertTrue("planning reads no data", bytesRead() - before < 20_000);
      assertTrue(reader + " made " + splits.length, splits.length >= 8);
      assertRows(reader, reader.read(conf, splits));
    }
  }

  @Test
  public void underOtherCodecsOnlyTheLzoFormatsSplit() throws Exception {
    String old =
        "org.apache.hadoop.io.compress.GzipCodec,org.apache.hadoop.io.compress.LzoCodec,"
            + "com.hadoop.compression.lzo.LzopCodec";
    for (String codecs : new String[] {"", old}) {
      for (Reader reader : EnumSet.complementOf(EnumSet.of(Reader.ELEPHANT_BIRD))) {
        JobConf conf = conf("io.compression.codecs", codecs, "fs.file.impl.disable.cache", "true");
        Object[] splits = reader.plan(conf, table, SPLIT_SIZE);
        assertTrue(
            reader.name(), reader.name().endsWith("LZO") ? splits.length >= 8 : splits.length <= 5);
        assertRows(reader, reader.read(conf, splits));
      }
    }
  }

  @Test
  public void theUnsplitCodecsLeaveFilesWithNoIndexWhole() throws Exception {
    assertTrue(new File(folder.getRoot(), "a.lzo.index").delete());
    String codecs = "lzofs.hadoop.UnsplitLzoCodec,lzofs.hadoop.UnsplitLzopCodec";
    for (Reader reader : Reader.OF_FILES) {
      JobConf conf = conf("io.compression.codecs", codecs);
      Object[] splits = reader.plan(conf, table, SPLIT_SIZE);
      assertTrue(reader.name(), splits.length <= 4);
      assertRows(reader, reader.read(conf, splits));
    }
  }

  @Test
  public void theLzoFormatsReadOtherFilesOnlyIfAskedTo() throws Exception {
    Samples.write(folder.getRoot(), "notes.txt", bytes("a note\n"));
    for (Reader reader : new Reader[] {Reader.LZO, Reader.OLD_LZO}) {
      JobConf conf = conf();
      try (Log log = new Log()) {
        assertRows(reader, reader.read(conf, reader.plan(conf, table, SPLIT_SIZE)));
        assertTrue(log.text(), log.text().contains("not being named as LZO: 1, such as"));
      }
      conf.setBoolean("lzo.text.input.format.ignore.nonlzo", false);
      List<String> found = reader.read(conf, reader.plan(conf, table, SPLIT_SIZE));
      assertTrue(found.remove("a note"));
      assertRows(reader, found);
    }
  }

  /** It reads only {@code .lzo} files, and aligns its splits by their indexes. */
  @Test
  public void elephantBirdReadsThroughTheJar() throws Exception {
    JobConf conf = conf();
    Object[] splits = Reader.ELEPHANT_BIRD.plan(conf, table, SPLIT_SIZE);
    assertTrue(splits.length >= 4);
    assertTrue(lines(phones(30_000)).equals(Reader.ELEPHANT_BIRD.read(conf, splits)));
  }

  private void assertRows(Reader reader, List<String> found) {
    Collections.sort(rows);
    Collections.sort(found);
    assertEquals(reader.name(), rows.size(), found.size());
    assertTrue(reader.name(), rows.equals(found));
  }

  private long bytesRead() throws Exception {
    table.getFileSystem(conf());
    return FileSystem.getGlobalStorageStatistics().get("file").getLong("bytesRead");
  }
}
