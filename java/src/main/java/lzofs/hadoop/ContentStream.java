package lzofs.hadoop;

import java.io.IOException;
import java.io.InputStream;
import org.apache.hadoop.io.compress.CompressionInputStream;

/** {@link Content} as the stream that Hadoop expects of a codec. */
public class ContentStream extends CompressionInputStream {
  protected final Content content;

  protected ContentStream(InputStream in, Content content) throws IOException {
    super(in);
    this.content = content;
  }

  @Override
  public int read() throws IOException {
    return content.read();
  }

  @Override
  public int read(byte[] bytes, int off, int len) throws IOException {
    return content.read(bytes, off, len);
  }

  @Override
  public int available() {
    return content.available();
  }

  @Override
  public void resetState() throws IOException {
    content.resetState();
  }

  @Override
  public void close() throws IOException {
    content.close();
  }
}
