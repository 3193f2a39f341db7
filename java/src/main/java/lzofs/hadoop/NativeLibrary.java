package lzofs.hadoop;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.io.IOUtils;
import org.slf4j.LoggerFactory;

/** Loads the library that the jar carries for this platform. */
public final class NativeLibrary {
  private static final String COPY_PREFIX = "lzofs-";
  private static final int KNOWN_ROWS = 500;

  private static volatile boolean isLoaded;

  private NativeLibrary() {}

  /** Logs why, if it cannot be loaded. */
  public static boolean canLoad(Settings settings) {
    try {
      load(settings);
      return true;
    } catch (UnsatisfiedLinkError error) {
      LoggerFactory.getLogger(NativeLibrary.class).error(error.getMessage());
      return false;
    }
  }

  /** Fails with an error, since an engine that skips corrupt files would swallow an exception. */
  public static void load(Settings settings) {
    if (!isLoaded) {
      loadFrom(settings.nativeDir());
    }
  }

  private static synchronized void loadFrom(String folder) {
    if (isLoaded) {
      return;
    }
    Installation.announce();
    String system = System.getProperty("os.name");
    String processor = System.getProperty("os.arch");
    String name = libraryName(system, processor);
    URL library = NativeLibrary.class.getResource(name);
    if (library == null) {
      throw new UnsatisfiedLinkError(
          String.format(
              "This lzofs jar has no native library for %s on %s. The jar of `make dist` has them for"
                  + " Linux and macOS on x86-64 and 64-bit Arm, and for Windows on x86-64",
              system, processor));
    }
    try {
      loadCopy(library, name, folder);
    } catch (IOException | UnsatisfiedLinkError cause) {
      throw failure(
          String.format(
              "lzofs cannot load its native library through %s: %s. If that folder is mounted"
                  + " noexec or cannot be written, set %s to another, in Hadoop's configuration or"
                  + " as a system property",
              folder, cause, Settings.NATIVE_DIR),
          cause);
    }
    try {
      proveOnKnownBlock();
    } catch (IOException | RuntimeException cause) {
      throw failure("lzofs's native library " + name + " fails its self-test: " + cause, cause);
    }
    isLoaded = true;
  }

  private static UnsatisfiedLinkError failure(String message, Throwable cause) {
    return (UnsatisfiedLinkError) new UnsatisfiedLinkError(message).initCause(cause);
  }

  private static String libraryName(String system, String processor) {
    String arch = processor.equals("x86_64") ? "amd64" : processor;
    if (system.startsWith("Windows")) {
      return "Windows-" + arch + ".dll";
    }
    return system.startsWith("Mac") ? "Mac-" + arch + ".dylib" : system + "-" + arch + ".so";
  }

  /** A JVM gives each library file to one class loader only, so each loads a copy of its own. */
  private static void loadCopy(URL library, String name, String folder) throws IOException {
    Path copy = Files.createTempFile(Paths.get(folder), COPY_PREFIX, "-" + name);
    try {
      try (InputStream in = library.openStream();
          OutputStream out = Files.newOutputStream(copy)) {
        IOUtils.copyBytes(in, out, 64 << 10);
      }
      System.load(copy.toAbsolutePath().toString());
    } finally {
      if (!copy.toFile().delete()) {
        deleteOldCopies(new File(folder), name);
      }
    }
  }

  /** Windows deletes no library while it is loaded, so each JVM clears up after earlier ones. */
  private static void deleteOldCopies(File folder, String name) {
    // A newer one may be about to be loaded.
    long old = System.currentTimeMillis() - TimeUnit.MINUTES.toMillis(10);
    File[] copies = folder.listFiles((in, copy) -> copy.matches(COPY_PREFIX + "\\d+-" + name));
    for (File copy : copies == null ? new File[0] : copies) {
      if (copy.lastModified() < old) {
        copy.delete();
      }
    }
  }

  /**
   * Some of the libraries are built for platforms on which no test runs them. The block is what
   * {@code seq -f 'row %g of the known block' 500 | lzop} wrote.
   */
  private static void proveOnKnownBlock() throws IOException {
    StringBuilder rows = new StringBuilder();
    for (int row = 1; row <= KNOWN_ROWS; row++) {
      rows.append("row ").append(row).append(" of the known block\n");
    }
    byte[] known = rows.toString().getBytes(StandardCharsets.US_ASCII);

    byte[] decoded = new byte[known.length];
    Decoder decoder = Decoder.ofStream(new Settings(null));
    Encoder encoder = Encoder.ofChunks(new Settings(null).level());
    try (InputStream in = NativeLibrary.class.getResourceAsStream("known.lzo")) {
      Source source = Source.ofRest(in);
      decoder.read(
          source, new byte[known.length], decoded, 0, known.length, new char[known.length]);
      int len = encoder.encode(known, known.length);
      byte[] recoded = Decoder.decodeChunk(Arrays.copyOf(encoder.output(), len));
      if (!Arrays.equals(known, decoded)
          || decoder.lineEndCount != KNOWN_ROWS
          || !Arrays.equals(known, recoded)) {
        throw new IOException("a known block came out wrong");
      }
    } finally {
      decoder.free();
      encoder.free();
    }
  }
}
