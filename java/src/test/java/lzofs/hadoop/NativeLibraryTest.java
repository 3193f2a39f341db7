package lzofs.hadoop;

import static lzofs.hadoop.Samples.conf;
import static lzofs.hadoop.Samples.lzop;
import static lzofs.hadoop.Samples.phones;
import static lzofs.hadoop.Samples.readAll;
import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNotSame;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import com.hadoop.compression.lzo.GPLNativeCodeLoader;
import com.hadoop.compression.lzo.LzoCodec;
import com.hadoop.compression.lzo.LzopCodec;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.URL;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Properties;
import java.util.jar.JarFile;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.util.ReflectionUtils;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

/** The jar as a package: loading its library, and freeing that library's memory. */
public class NativeLibraryTest {
  private static final URL JAR = OwnLoader.JAR;
  private static final byte[] CONTENT = phones(100);

  @Rule public final TemporaryFolder folder = new TemporaryFolder();

  private static byte[] decode(OwnLoader loader, String nativeDir) throws Exception {
    Object codec = loader.make(LzopCodec.class);
    assertNotSame(LzopCodec.class, codec.getClass());
    ReflectionUtils.setConf(codec, conf("lzofs.native.dir", nativeDir));
    InputStream file = new ByteArrayInputStream(lzop(CONTENT));
    return readAll(((CompressionCodec) codec).createInputStream(file));
  }

  @Test
  public void theJarIsForJava8WithALicenceAndNoMainClass() throws Exception {
    try (JarFile jar = new JarFile(JAR.getPath())) {
      assertNull(jar.getManifest().getMainAttributes().getValue("Main-Class"));
      assertTrue(jar.getEntry("META-INF/LICENSE").getSize() > 30_000);
      assertEquals(52, entry(jar, "Content.class").getShort(6));
    }
  }

  /** The error of loading the library on a JVM that gives these names. */
  private String errorOn(String system, String processor) throws Exception {
    Properties real = (Properties) System.getProperties().clone();
    System.setProperty("os.name", system);
    System.setProperty("os.arch", processor);
    try (OwnLoader loader = new OwnLoader(JAR, folder.getRoot().toURI().toURL())) {
      return assertThrows(
              UnsatisfiedLinkError.class, () -> decode(loader, folder.getRoot() + "/missing"))
          .getMessage();
    } finally {
      System.setProperties(real);
    }
  }

  @Test
  public void onlyAPlatformWithNoLibraryIsRefusedByName() throws Exception {
    assertTrue(LzoCodec.isNativeLzoLoaded(conf()));
    for (String platform : Arrays.asList("Linux/ppc64le", "FreeBSD/amd64", "Windows 11/x86")) {
      String message = errorOn(platform.split("/")[0], platform.split("/")[1]);
      assertTrue(
          message, message.contains("no native library for " + platform.replace("/", " on ")));
      assertTrue(message, !message.contains("noexec"));
    }
    // Only `make dist` builds these.
    for (String name : Arrays.asList("Mac-amd64.dylib", "Mac-aarch64.dylib", "Windows-amd64.dll")) {
      Samples.write(folder.getRoot(), "lzofs/hadoop/" + name, new byte[1]);
    }
    for (String platform :
        Arrays.asList("Mac OS X/x86_64", "Mac OS X/aarch64", "Windows 11/amd64")) {
      String message = errorOn(platform.split("/")[0], platform.split("/")[1]);
      assertTrue(message, message.contains("NoSuchFileException"));
    }
  }

  @Test
  public void aLibraryThatGetsTheKnownBlockWrongIsNotUsed() throws Exception {
    Samples.write(folder.getRoot(), "lzofs/hadoop/known.lzo", lzop(CONTENT));
    try (OwnLoader loader = new OwnLoader(folder.getRoot().toURI().toURL(), JAR)) {
      Error error =
          assertThrows(
              UnsatisfiedLinkError.class, () -> decode(loader, folder.getRoot().getPath()));
      assertTrue(error.getMessage(), error.getMessage().contains("fails its self-test"));
    }
  }

  private static ByteBuffer entry(JarFile jar, String name) throws IOException {
    return ByteBuffer.wrap(readAll(jar.getInputStream(jar.getEntry("lzofs/hadoop/" + name))));
  }

  @Test
  public void severalClassLoadersLoadTheLibraryAndLeaveNoFile() throws Exception {
    assertTrue(LzoCodec.isNativeLzoLoaded(conf()) && GPLNativeCodeLoader.isNativeCodeLoaded());
    try (OwnLoader first = new OwnLoader(JAR);
        OwnLoader second = new OwnLoader(JAR)) {
      assertArrayEquals(CONTENT, decode(first, folder.getRoot().getPath()));
      assertArrayEquals(CONTENT, decode(second, folder.getRoot().getPath()));
    }
    assertEquals(0, folder.getRoot().list().length);
  }

  @Test
  public void aFailureToLoadNamesTheCauseAndTheSetting() throws Exception {
    try (OwnLoader loader = new OwnLoader(JAR)) {
      String missing = folder.getRoot() + "/missing";
      String message =
          assertThrows(UnsatisfiedLinkError.class, () -> decode(loader, missing)).getMessage();
      assertTrue(message, message.contains("NoSuchFileException: " + missing));
      assertTrue(message, message.contains("lzofs.native.dir"));
      assertArrayEquals(CONTENT, decode(loader, folder.getRoot().getPath()));
    }
  }

  @Test(timeout = 60_000)
  public void memoryIsFreedOnCloseOrOnCollection() throws Exception {
    byte[] file = lzop(CONTENT);
    assertTrue(LzoCodec.isNativeLzoLoaded(null));
    // Other tests have left compressors in Hadoop's pool, and streams to the collector.
    int before = collect();
    for (LzoCodec codec : new LzoCodec[] {new LzoCodec(), new LzopCodec()}) {
      InputStream in = codec.createInputStream(new ByteArrayInputStream(file));
      OutputStream out = codec.createOutputStream(new ByteArrayOutputStream());
      out.write(new byte[1 << 20]);
      assertEquals(before + 2, NativeObject.count());
      in.close();
      out.close();
      assertEquals(before, NativeObject.count());
      assertThrows(IOException.class, in::read);
      assertThrows(IOException.class, () -> out.write(1));
    }
    for (int count = 0; count < 100; count++) {
      new LzopCodec().createInputStream(new ByteArrayInputStream(file)).read();
      new LzoCodec().createOutputStream(new ByteArrayOutputStream()).write(new byte[1 << 20]);
    }
    while (collect() > before) {}
  }

  private static int collect() {
    for (int round = 0; round < 3; round++) {
      System.gc();
      System.runFinalization();
    }
    return NativeObject.count();
  }

  @Test
  public void closingInTheMiddleOfAReadIsAnExceptionAndNoCrash() throws Exception {
    InputStream[] stream = new InputStream[1];
    InputStream closesIt =
        new FilterInputStream(new ByteArrayInputStream(lzop(CONTENT))) {
          @Override
          public int read(byte[] bytes, int off, int len) throws IOException {
            stream[0].close();
            return super.read(bytes, off, len);
          }
        };
    stream[0] = new LzoCodec().createInputStream(closesIt);
    IOException error = assertThrows(IOException.class, stream[0]::read);
    assertEquals("the stream is closed", error.getMessage());
  }
}
