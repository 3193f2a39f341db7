package lzofs.hadoop;

import static lzofs.hadoop.Samples.conf;
import static lzofs.hadoop.Samples.join;
import static lzofs.hadoop.Samples.phones;
import static lzofs.hadoop.Samples.runMain;
import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import com.hadoop.compression.lzo.DistributedLzoIndexer;
import com.hadoop.compression.lzo.LzoIndex;
import com.hadoop.compression.lzo.LzoIndexer;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.util.ToolRunner;
import org.junit.Before;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

public class IndexersTest {
  private static final String[] SOUND = {"a.lzo", "dt=1, [x]/deep/two words.lzo", "stale.lzo"};

  @Rule public final TemporaryFolder folder = new TemporaryFolder();

  private FileBuilder file;
  private File root;

  @Before
  public void writeTree() throws Exception {
    root = folder.getRoot();
    file = new FileBuilder().member(phones(5000), true, () -> 20_000);
    for (String name : SOUND) {
      Samples.write(root, name, file.bytes());
    }
    Samples.write(root, "stale.lzo.index", new byte[file.index().length]);
    Samples.write(root, "_temporary/running.lzo", file.bytes());
    Samples.write(root, "misnamed.lzo", new FileBuilder().groups(phones(9), () -> 99, 99).bytes());
    Samples.write(root, "notes.txt", phones(1));
  }

  private void writeBadFiles() throws IOException {
    Samples.write(root, "cut.lzo", Arrays.copyOf(file.bytes(), 50_000));
    Samples.write(root, "joined.lzo", join(file.bytes(), file.bytes()));
  }

  private void assertOnlySoundFilesAreIndexed() throws IOException {
    for (String name : SOUND) {
      assertArrayEquals(file.index(), Files.readAllBytes(new File(root, name + ".index").toPath()));
    }
    try (Stream<java.nio.file.Path> all = Files.walk(root.toPath())) {
      String index = ".*\\.index(\\.tmp)?";
      assertEquals(SOUND.length, all.filter(path -> path.toString().matches(index)).count());
    }
  }

  @Test
  public void theCommandGoesOnPastFailuresAndExitsWith1() throws Exception {
    writeBadFiles();
    String output = runMain(1, LzoIndexer.class, root + "/missing", root.getPath());
    assertTrue(output, output.contains("missing: no such file or folder"));
    assertTrue(output, output.contains("cut.lzo: truncated at offset"));
    assertTrue(output, output.contains("lzofs.allow.truncated=true"));
    assertTrue(output, output.contains("joined.lzo: it has 2 members"));
    assertTrue(output, !output.contains("JNI"));
    assertOnlySoundFilesAreIndexed();
  }

  @Test
  public void theJobGoesOnPastFailuresAndReturns1() throws Exception {
    assertEquals(0, runJob(root.getPath()));
    assertOnlySoundFilesAreIndexed();
    assertEquals(1, runJob(root + "/missing", root + "/a.lzo"));
    writeBadFiles();
    assertEquals(1, runJob(root.getPath()));
    assertOnlySoundFilesAreIndexed();
  }

  /** As a shell expands {@code root/*}. */
  @Test
  public void whatIsNotNamedLzoIsSkipped() throws Exception {
    Samples.write(root, "_SUCCESS", new byte[0]);
    String[] entries = Arrays.stream(root.listFiles()).map(File::getPath).toArray(String[]::new);
    runMain(0, LzoIndexer.class, entries);
    assertOnlySoundFilesAreIndexed();
    assertEquals(0, runJob(entries));
    assertOnlySoundFilesAreIndexed();
  }

  /** Runs the job, and returns the names of the files that got a task. */
  private List<String> filesWithTasks() throws Exception {
    try (Log log = Log.withInfo()) {
      assertEquals(0, runJob(root.getPath()));
      return Arrays.stream(log.text().split("\n"))
          .filter(line -> line.contains(".lzo: index "))
          .map(line -> line.replaceAll(".*/|: .*", ""))
          .sorted()
          .collect(Collectors.toList());
    }
  }

  @Test
  public void theJobHasTasksOnlyForIndexesThatAreMissingOlderOrShort() throws Exception {
    assertTrue(new File(root, "misnamed.lzo").delete());
    Samples.write(root, "empty.lzo", Samples.lzop(new byte[0]));
    assertEquals(
        Arrays.asList("a.lzo", "empty.lzo", "stale.lzo", "two words.lzo"), filesWithTasks());

    assertTrue(new File(root, "a.lzo.index").setLastModified(1000));
    assertTrue(new File(root, ".stale.lzo.index.crc").delete());
    Samples.write(root, "stale.lzo.index", Arrays.copyOf(file.index(), 16));
    assertEquals(Arrays.asList("a.lzo", "stale.lzo"), filesWithTasks());

    // No job can start under these settings.
    JobConf noCluster = conf("mapreduce.framework.name", "none");
    assertEquals(
        0, ToolRunner.run(noCluster, new DistributedLzoIndexer(), new String[] {root.getPath()}));
  }

  private static int runJob(String... roots) throws Exception {
    return ToolRunner.run(JobsTest.quickConf(), new DistributedLzoIndexer(), roots);
  }

  @Test
  public void aRightIndexIsLeftAloneAndANewOneHasItsFilesReaders() throws Exception {
    Files.setPosixFilePermissions(
        new File(root, "a.lzo").toPath(), PosixFilePermissions.fromString("rwxr-----"));
    LzoIndexer indexer = new LzoIndexer(conf());
    indexer.index(new Path(root + "/*"));
    File index = new File(root, "a.lzo.index");
    assertEquals(
        "rw-r-----", PosixFilePermissions.toString(Files.getPosixFilePermissions(index.toPath())));
    assertTrue(new File(root, "a.lzo").setLastModified(1000) && index.setLastModified(1000));
    writeBadFiles();
    IOException error = assertThrows(IOException.class, () -> indexer.index(new Path(root + "")));
    assertEquals(1, error.getSuppressed().length);
    assertEquals(1000, index.lastModified());
    assertOnlySoundFilesAreIndexed();
  }

  @Test
  public void programsReadAnIndexAndAlignTheirSlices() throws Exception {
    FileSystem fs = FileSystem.getLocal(conf());
    Path path = new Path(root + "/a.lzo");
    assertTrue(LzoIndex.readIndex(fs, path).isEmpty());
    LzoIndex.createIndex(fs, path);
    LzoIndex index = LzoIndex.readIndex(fs, path);
    assertEquals(file.offsets.size(), index.getNumberOfBlocks());
    long second = file.offsets.get(1);
    long last = file.offsets.get(file.offsets.size() - 1);
    assertEquals(second, index.getPosition(1));
    assertEquals(second, index.findNextPosition(second));
    assertEquals(LzoIndex.NOT_FOUND, index.findNextPosition(last + 1));
    assertEquals(0, index.alignSliceStartToIndex(0, 10));
    assertEquals(second, index.alignSliceStartToIndex(100, second + 1));
    assertEquals(LzoIndex.NOT_FOUND, index.alignSliceStartToIndex(100, second));
    assertEquals(second, index.alignSliceEndToIndex(100, 999_999));
    assertEquals(999_999, index.alignSliceEndToIndex(last + 1, 999_999));
  }
}
