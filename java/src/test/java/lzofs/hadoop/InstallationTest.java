package lzofs.hadoop;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.util.Arrays;
import javax.tools.ToolProvider;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.io.Writable;
import org.junit.BeforeClass;
import org.junit.ClassRule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

/** Class paths that hold both jars. A few empty classes stand in for hadoop-lzo. */
public class InstallationTest {
  @ClassRule public static final TemporaryFolder FOLDER = new TemporaryFolder();

  private static URL hadoopLzo;

  @BeforeClass
  public static void compileStandIn() throws Exception {
    String source =
        "package com.hadoop.compression.lzo; public class LzoCodec {} enum DChecksum {}";
    File root = FOLDER.getRoot();
    Samples.write(root, "LzoCodec.java", Samples.bytes(source));
    String[] arguments = {"-cp", "", "-proc:none", "-d", root.getPath(), root + "/LzoCodec.java"};
    assertEquals(0, ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments));
    hadoopLzo = root.toURI().toURL();
  }

  /** Hadoop makes every codec that a jar lists, whenever it looks for one. */
  private static String logOfFirstUse(URL... classPath) throws Exception {
    try (Log log = Log.withInfo();
        OwnLoader loader = new OwnLoader(classPath)) {
      loader.make(LzoIndexCodec.class);
      loader.make(LzoIndexCodec.class);
      return log.text();
    }
  }

  @Test
  public void theFirstUseLogsTheVersionAndWhichJarWon() throws Exception {
    String alone = logOfFirstUse(OwnLoader.JAR);
    assertTrue(alone, alone.matches("INFO - lzofs-hadoop \\d\\S+ from \\S+lzofs-hadoop.jar\\R"));
    String first = logOfFirstUse(OwnLoader.JAR, hadoopLzo);
    assertTrue(first, first.contains("those of lzofs, from " + OwnLoader.JAR));
    String second = logOfFirstUse(hadoopLzo, OwnLoader.JAR);
    assertTrue(second, second.contains("those of hadoop-lzo, from " + hadoopLzo));
  }

  @Test
  public void whereHadoopLzoWinsNoTaskGetsOurSplits() throws Exception {
    try (OwnLoader loader = new OwnLoader(hadoopLzo, OwnLoader.JAR)) {
      for (Class<?> type : Arrays.asList(LzofsSplit.class, LzofsSplit.Old.class)) {
        Writable split = (Writable) loader.make(type);
        Exception error =
            assertThrows(
                IllegalStateException.class, () -> split.readFields(new DataInputBuffer()));
        assertTrue(error.getMessage(), error.getMessage().endsWith("Remove " + hadoopLzo));
      }
      for (Class<?> type : Arrays.asList(SplitLzoCodec.class, SplitLzopCodec.class)) {
        Exception error = assertThrows(InvocationTargetException.class, () -> loader.make(type));
        assertTrue(error.getCause().getMessage().endsWith("Remove " + hadoopLzo));
      }
    }
  }
}
