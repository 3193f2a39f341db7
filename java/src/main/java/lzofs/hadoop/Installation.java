package lzofs.hadoop;

import com.hadoop.compression.lzo.LzoCodec;
import java.net.URL;
import java.security.CodeSource;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Which jar supplies hadoop-lzo's class names. During an upgrade a class path may hold both. */
final class Installation {
  /** A class that hadoop-lzo has and this jar does not. */
  private static final String ONLY_IN_HADOOP_LZO = "com/hadoop/compression/lzo/DChecksum.class";

  private static final AtomicBoolean IS_ANNOUNCED = new AtomicBoolean();

  private Installation() {}

  /** Logs the jar's version and place, once. */
  static void announce() {
    if (IS_ANNOUNCED.getAndSet(true)) {
      return;
    }
    Logger log = LoggerFactory.getLogger(Installation.class);
    String version = Installation.class.getPackage().getImplementationVersion();
    log.info("lzofs-hadoop {} from {}", version, location(Installation.class));
    URL other = Installation.class.getResource("/" + ONLY_IN_HADOOP_LZO);
    if (other != null) {
      log.warn(
          "hadoop-lzo is on the class path too, with {}. The classes in use are those of {}, from"
              + " {}. Remove one of the two jars",
          other,
          hasWon() ? "lzofs" : "hadoop-lzo",
          location(LzoCodec.class));
    }
  }

  /** hadoop-lzo's readers may take a split that starts at no block for empty, with no error. */
  static void requireOwnReaders() {
    if (!hasWon()) {
      throw new IllegalStateException(
          "lzofs cannot split LZO files here, since hadoop-lzo comes before it on"
              + " the class path. Remove "
              + location(LzoCodec.class));
    }
  }

  private static boolean hasWon() {
    return BaseCodec.class.isAssignableFrom(LzoCodec.class);
  }

  private static Object location(Class<?> type) {
    CodeSource source = type.getProtectionDomain().getCodeSource();
    return source == null ? "the boot class path" : source.getLocation();
  }
}
