package lzofs.hadoop;

import java.io.StringWriter;
import org.apache.log4j.Level;
import org.apache.log4j.Logger;
import org.apache.log4j.SimpleLayout;
import org.apache.log4j.WriterAppender;

/** Collects the jar's warnings while it is open. */
final class Log implements AutoCloseable {
  private final StringWriter text = new StringWriter();
  private final WriterAppender appender = new WriterAppender(new SimpleLayout(), text);

  Log() {
    Logger.getLogger("lzofs").addAppender(appender);
  }

  static Log withInfo() {
    Logger.getLogger("lzofs").setLevel(Level.INFO);
    return new Log();
  }

  String text() {
    return text.toString();
  }

  @Override
  public void close() {
    Logger.getLogger("lzofs").removeAppender(appender);
    Logger.getLogger("lzofs").setLevel(Level.WARN);
  }
}
