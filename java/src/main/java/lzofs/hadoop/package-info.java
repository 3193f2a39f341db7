/**
 * What stands behind hadoop-lzo's class names. Java does the I/O, through Hadoop's streams. The
 * native library does the framing, the search, the checksums and the compression.
 *
 * <p>Users may name the {@code Split} and {@code Unsplit} codecs. The other classes are public only
 * because hadoop-lzo's names lie in several packages, and may change in any release.
 */
package lzofs.hadoop;
