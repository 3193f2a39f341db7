package lzofs.hadoop;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import org.apache.hadoop.io.IOUtils;
import org.slf4j.LoggerFactory;

/** Loads the library that the jar carries. */
public final class NativeLibrary {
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
    String platform = System.getProperty("os.name") + "-" + System.getProperty("os.arch");
    try (InputStream library = NativeLibrary.class.getResourceAsStream(platform + ".so")) {
      if (library == null) {
        throw new IOException("the jar has one for Linux on amd64 and aarch64, not " + platform);
      }
      // A JVM gives each library file to one class loader only, so each loads a copy of its own.
      Path copy = Files.createTempFile(Paths.get(folder), "lzofs-", ".so");
      try {
        try (OutputStream out = Files.newOutputStream(copy)) {
          IOUtils.copyBytes(library, out, 64 << 10);
        }
        System.load(copy.toAbsolutePath().toString());
      } finally {
        Files.deleteIfExists(copy);
      }
      isLoaded = true;
    } catch (IOException | UnsatisfiedLinkError cause) {
      String message =
          String.format(
              "lzofs cannot load its native library through %s: %s. If that folder is mounted"
                  + " noexec or cannot be written, set %s to another, in Hadoop's configuration or"
                  + " as a system property",
              folder, cause, Settings.NATIVE_DIR);
      throw (UnsatisfiedLinkError) new UnsatisfiedLinkError(message).initCause(cause);
    }
  }
}
