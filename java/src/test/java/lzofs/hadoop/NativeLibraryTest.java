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
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.util.jar.JarFile;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.util.ReflectionUtils;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

/** The jar as a package: loading its library, and freeing that library's memory. */
public class NativeLibraryTest {
  private static final URL JAR = LzoCodec.class.getProtectionDomain().getCodeSource().getLocation();
  private static final byte[] CONTENT = phones(100);

  @Rule public final TemporaryFolder folder = new TemporaryFolder();

  /** Takes the jar's classes from the jar, as Spark's and Hive's isolating loaders do. */
  private static final class OwnLoader extends URLClassLoader {
    OwnLoader() {
      super(new URL[] {JAR}, LzoCodec.class.getClassLoader());
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
      if (!name.startsWith("com.hadoop.") && !name.startsWith("lzofs.")) {
        return super.loadClass(name, resolve);
      }
      Class<?> loaded = findLoadedClass(name);
      return loaded == null ? findClass(name) : loaded;
    }

    byte[] decode(byte[] file, String nativeDir) throws Exception {
      Class<?> type = loadClass(LzopCodec.class.getName());
      assertNotSame(LzopCodec.class, type);
      Object codec = ReflectionUtils.newInstance(type, conf("lzofs.native.dir", nativeDir));
      return readAll(((CompressionCodec) codec).createInputStream(new ByteArrayInputStream(file)));
    }
  }

  @Test
  public void theJarIsForJava8OnBothProcessorsAndHasNoMainClass() throws Exception {
    try (JarFile jar = new JarFile(JAR.getPath())) {
      assertNull(jar.getManifest().getMainAttributes().getValue("Main-Class"));
      assertEquals(52, entry(jar, "Content.class").getShort(6));
      // ELF's numbers for the two machines.
      assertEquals(62, entry(jar, "Linux-amd64.so").get(18));
      assertEquals((byte) 183, entry(jar, "Linux-aarch64.so").get(18));
    }
  }

  private static ByteBuffer entry(JarFile jar, String name) throws IOException {
    return ByteBuffer.wrap(readAll(jar.getInputStream(jar.getEntry("lzofs/hadoop/" + name))));
  }

  @Test
  public void severalClassLoadersLoadTheLibraryAndLeaveNoFile() throws Exception {
    assertTrue(LzoCodec.isNativeLzoLoaded(conf()) && GPLNativeCodeLoader.isNativeCodeLoaded());
    try (OwnLoader first = new OwnLoader();
        OwnLoader second = new OwnLoader()) {
      assertArrayEquals(CONTENT, first.decode(lzop(CONTENT), folder.getRoot().getPath()));
      assertArrayEquals(CONTENT, second.decode(lzop(CONTENT), folder.getRoot().getPath()));
    }
    assertEquals(0, folder.getRoot().list().length);
  }

  @Test
  public void aFailureToLoadNamesTheCauseAndTheSetting() throws Exception {
    try (OwnLoader loader = new OwnLoader()) {
      String missing = folder.getRoot() + "/missing";
      String message =
          assertThrows(UnsatisfiedLinkError.class, () -> loader.decode(lzop(CONTENT), missing))
              .getMessage();
      assertTrue(message, message.contains("NoSuchFileException: " + missing));
      assertTrue(message, message.contains("lzofs.native.dir"));
      assertArrayEquals(CONTENT, loader.decode(lzop(CONTENT), folder.getRoot().getPath()));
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
