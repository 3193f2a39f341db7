package lzofs.hadoop;

/**
 * Owns memory in the native library, which knows it by a number and not by an address, so that use
 * after {@link #free} is an exception and not a crash.
 *
 * <p>Native methods that use the number are instance methods. That keeps the object from being
 * collected while one of them runs.
 */
abstract class NativeObject {
  final long id;

  NativeObject(long id) {
    this.id = id;
  }

  /** May be called again, and from any thread. */
  public final void free() {
    free(id);
  }

  /** Java 8 has no {@code Cleaner}, and Hadoop's codec pool drops compressors without a word. */
  @Override
  protected final void finalize() {
    free();
  }

  private static native void free(long id);

  /** How many have not been freed. */
  static native int count();
}
