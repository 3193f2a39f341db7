package lzofs.hadoop;

import com.hadoop.compression.lzo.LzoCodec;
import java.net.URL;
import java.net.URLClassLoader;

/** Loads the jar's classes anew, as Spark's and Hive's isolating loaders do. */
final class OwnLoader extends URLClassLoader {
  static final URL JAR = LzoCodec.class.getProtectionDomain().getCodeSource().getLocation();

  OwnLoader(URL... classPath) {
    super(classPath, LzoCodec.class.getClassLoader());
  }

  @Override
  protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
    if (!name.startsWith("com.hadoop.") && !name.startsWith("lzofs.")) {
      return super.loadClass(name, resolve);
    }
    Class<?> loaded = findLoadedClass(name);
    return loaded == null ? findClass(name) : loaded;
  }

  @Override
  public URL getResource(String name) {
    URL own = findResource(name);
    return own == null ? super.getResource(name) : own;
  }

  Object make(Class<?> type) throws ReflectiveOperationException {
    return loadClass(type.getName()).getConstructor().newInstance();
  }
}
