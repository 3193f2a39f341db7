package lzofs.hadoop;

import static lzofs.hadoop.Samples.conf;
import static lzofs.hadoop.Samples.phones;
import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertTrue;

import com.hadoop.compression.lzo.LzoCodec;
import com.hadoop.compression.lzo.LzoCompressor.CompressionStrategy;
import com.hadoop.compression.lzo.LzoDecompressor;
import com.hadoop.compression.lzo.LzoInputFormatCommon;
import com.hadoop.compression.lzo.LzopCodec;
import com.hadoop.compression.lzo.LzopDecompressor;
import com.hadoop.compression.lzo.LzopInputStream;
import com.hadoop.compression.lzo.LzopOutputStream;
import com.hadoop.mapreduce.LzoLineRecordReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.TreeSet;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

/** The lesser names of hadoop-lzo that public programs use. */
public class PublicNamesTest {
  private static final byte[] CONTENT = phones(1000);

  @Rule public final TemporaryFolder folder = new TemporaryFolder();

  @Test
  public void programsMakeTheStreamsThemselves() throws Exception {
    ByteArrayOutputStream file = new ByteArrayOutputStream();
    ByteArrayOutputStream index = new ByteArrayOutputStream();
    try (OutputStream out =
        new LzopOutputStream(
            file, new DataOutputStream(index), null, 10_000, CompressionStrategy.LZO1X_1)) {
      out.write(CONTENT);
    }
    assertEquals(8 * (CONTENT.length / 10_000 + 1), index.size());
    byte[] bytes = file.toByteArray();
    assertArrayEquals(LzopCodec.LZO_MAGIC, Arrays.copyOf(bytes, 9));
    assertEquals(LzopCodec.LZOP_VERSION, ByteBuffer.wrap(bytes).getShort(9));
    assertEquals(LzopCodec.LZOP_COMPAT_VERSION, ByteBuffer.wrap(bytes).getShort(13));

    InputStream in = new ByteArrayInputStream(bytes);
    assertArrayEquals(
        CONTENT, Samples.readAll(new LzopInputStream(in, new LzopDecompressor(9), 9)));
    assertTrue(new LzopCodec().createDecompressor() instanceof LzopDecompressor);
  }

  @Test
  public void theSettersReachTheCodec() {
    Configuration conf = conf();
    LzoCodec.setBufferSize(conf, 5000);
    LzoCodec.setCompressionStrategy(conf, CompressionStrategy.LZO1X_999);
    LzoCodec.setCompressionLevel(conf, LzoCodec.UNDEFINED_COMPRESSION_LEVEL);
    LzoCodec.setDecompressionStrategy(conf, LzoDecompressor.CompressionStrategy.LZO1X_SAFE);
    assertEquals(5000, new Settings(conf).bufferSize());
    assertEquals(8, new Settings(conf).level());
    assertEquals("LZO1X_SAFE", conf.get("io.compression.codec.lzo.decompressor"));
    LzoCodec.setCompressionLevel(conf, 9);
    assertEquals(9, new Settings(conf).level());
  }

  @Test
  public void filesAreToldApartByName() {
    assertTrue(LzoInputFormatCommon.isLzoFile("/t/a.lzo"));
    assertFalse(LzoInputFormatCommon.isLzoFile("/t/a.lzo.index"));
    assertTrue(LzoInputFormatCommon.isLzoIndexFile("/t/a.lzo.index"));
    assertFalse(LzoInputFormatCommon.isLzoIndexFile("/t/a.index"));
  }

  @Test
  public void aReadersPositionIsItsBlocksOffset() throws Exception {
    FileBuilder built = new FileBuilder().member(CONTENT, true, () -> 5000);
    Path path = Samples.write(folder.getRoot(), "a.lzo", built.bytes());
    TreeSet<Long> positions = new TreeSet<>();
    try (LzoLineRecordReader reader = new LzoLineRecordReader()) {
      reader.initialize(new FileSplit(path, 0, built.bytes().length, null), Reader.task(conf()));
      while (reader.nextKeyValue()) {
        positions.add(reader.getPos());
      }
    }
    assertEquals(new TreeSet<>(built.offsets), positions);
  }
}
