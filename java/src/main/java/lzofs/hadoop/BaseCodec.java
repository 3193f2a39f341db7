package lzofs.hadoop;

import com.hadoop.compression.lzo.LzoCompressor;
import com.hadoop.compression.lzo.LzoDecompressor;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import org.apache.hadoop.conf.Configurable;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionInputStream;
import org.apache.hadoop.io.compress.CompressionOutputStream;
import org.apache.hadoop.io.compress.Compressor;
import org.apache.hadoop.io.compress.Decompressor;

/** The work of {@code LzoCodec}. hadoop-lzo's class of that name does not extend it. */
public abstract class BaseCodec implements CompressionCodec, Configurable {
  private Configuration conf;
  private Settings settings = new Settings(null);

  protected BaseCodec() {}

  @Override
  public void setConf(Configuration conf) {
    this.conf = conf;
    settings = new Settings(conf);
  }

  @Override
  public Configuration getConf() {
    return conf;
  }

  protected final Settings settings() {
    return settings;
  }

  @Override
  public String getDefaultExtension() {
    return LzoFiles.DEFLATE;
  }

  @Override
  public CompressionInputStream createInputStream(InputStream in) throws IOException {
    return createInputStream(in, null);
  }

  /** The stream decodes by itself, and leaves the decompressor alone. */
  @Override
  public CompressionInputStream createInputStream(InputStream in, Decompressor decompressor)
      throws IOException {
    settings.checkDecompressor();
    return new ContentStream(in, Content.ofStream(in, settings));
  }

  @Override
  public CompressionOutputStream createOutputStream(OutputStream out) throws IOException {
    return createOutputStream(out, null);
  }

  @Override
  public CompressionOutputStream createOutputStream(OutputStream out, Compressor compressor)
      throws IOException {
    boolean isOwn = !(compressor instanceof LzoCompressor);
    LzoCompressor chunks = isOwn ? new LzoCompressor(conf) : (LzoCompressor) compressor;
    // One from the pool may have been made under another job's settings.
    chunks.reinit(conf);
    return new GroupStream(out, chunks, isOwn);
  }

  @Override
  public Class<? extends Compressor> getCompressorType() {
    return LzoCompressor.class;
  }

  @Override
  public Compressor createCompressor() {
    return new LzoCompressor(conf);
  }

  @Override
  public Class<? extends Decompressor> getDecompressorType() {
    return LzoDecompressor.class;
  }

  @Override
  public Decompressor createDecompressor() {
    return new LzoDecompressor(conf);
  }
}
