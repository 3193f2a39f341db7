package lzofs.hadoop;

import static lzofs.hadoop.Samples.compress;
import static lzofs.hadoop.Samples.conf;
import static lzofs.hadoop.Samples.join;
import static lzofs.hadoop.Samples.lzop;
import static lzofs.hadoop.Samples.noise;
import static lzofs.hadoop.Samples.phones;
import static lzofs.hadoop.Samples.readAll;
import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import com.hadoop.compression.lzo.LzoCodec;
import com.hadoop.compression.lzo.LzoCompressor;
import com.hadoop.compression.lzo.LzoCompressor.CompressionStrategy;
import com.hadoop.compression.lzo.LzoDecompressor;
import com.hadoop.compression.lzo.LzopCodec;
import com.hadoop.compression.lzo.LzopOutputStream;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.SequenceFile.CompressionType;
import org.apache.hadoop.io.SequenceFile.Writer;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.compress.BlockCompressorStream;
import org.apache.hadoop.io.compress.BlockDecompressorStream;
import org.apache.hadoop.io.compress.CodecPool;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionOutputStream;
import org.apache.hadoop.io.compress.Compressor;
import org.apache.hadoop.util.ReflectionUtils;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

/** What the codecs write, lzop and aircompressor read. */
public class WritingTest {
  private static final String LZO = "io.compression.codec.lzo.";
  private static final byte[] CONTENT = join(phones(20_000), noise(1, 600_000));

  @Rule public final TemporaryFolder folder = new TemporaryFolder();

  private static <T> T codec(Class<T> type, String... settings) {
    return ReflectionUtils.newInstance(type, conf(settings));
  }

  private static byte[] decode(CompressionCodec codec, byte[] file) throws IOException {
    return readAll(codec.createInputStream(new ByteArrayInputStream(file)));
  }

  @Test
  public void otherReadersReadBothContainersWithTheSameBufferSize() throws Exception {
    for (String size : new String[] {"1000", "65536", "262144", "4194304"}) {
      for (byte[] content : new byte[][] {{}, {7}, CONTENT}) {
        byte[] lzo = compress(codec(LzopCodec.class, LZO + "buffersize", size), content);
        assertArrayEquals(content, lzop(lzo, "-d"));
        assertEquals("Adler-32 of the content", 1, ByteBuffer.wrap(lzo).getInt(17) & 0x303);
        CompressionCodec other =
            codec(io.airlift.compress.lzo.LzopCodec.class, LZO + "buffersize", size);
        assertArrayEquals(content, decode(other, lzo));

        byte[] deflate = compress(codec(LzoCodec.class, LZO + "buffersize", size), content);
        other = codec(io.airlift.compress.lzo.LzoCodec.class, LZO + "buffersize", size);
        assertArrayEquals(content, decode(other, deflate));
        assertArrayEquals(content, decode(new LzoCodec(), deflate));
      }
    }
  }

  @Test
  public void theStrategyOrTheLevelChoosesTheBestCompressor() throws Exception {
    byte[] content = phones(5000);
    for (Class<? extends LzoCodec> type : Arrays.asList(LzoCodec.class, LzopCodec.class)) {
      int fast = compress(codec(type, LZO + "compressor", "LZO1X_15"), content).length;
      for (LzoCodec codec :
          Arrays.<LzoCodec>asList(
              codec(type, LZO + "compressor", "LZO1X_999"),
              codec(type, LZO + "compressor", "LZO1X_999", LZO + "compression.level", "25"),
              codec(type, LZO + "compression.level", "9"))) {
        byte[] file = compress(codec, content);
        assertTrue(file.length < 0.85 * fast);
        assertArrayEquals(
            content, type == LzopCodec.class ? lzop(file, "-d") : decode(codec, file));
      }
    }
  }

  @Test
  public void otherFamiliesAreRefusedByName() {
    LzoCodec codec =
        codec(LzoCodec.class, LZO + "compressor", "LZO1Y_1", LZO + "decompressor", "LZO2A");
    Exception error = assertThrows(IllegalArgumentException.class, () -> compress(codec, CONTENT));
    assertTrue(error.getMessage().contains("lzo.compressor is LZO1Y_1"));
    error = assertThrows(IllegalArgumentException.class, () -> decode(codec, new byte[4]));
    assertTrue(error.getMessage().contains("lzo.decompressor is LZO2A"));
  }

  @Test
  public void anIndexedStreamWritesTheIndexersIndex() throws Exception {
    ByteArrayOutputStream file = new ByteArrayOutputStream();
    ByteArrayOutputStream index = new ByteArrayOutputStream();
    try (OutputStream out =
        new LzopCodec().createIndexedOutputStream(file, new DataOutputStream(index))) {
      out.write(CONTENT);
    }
    Source source = Source.ofFile(new WatchedFile(file.toByteArray()).open(), "a.lzo");
    assertEquals(5 * 8, index.size());
    assertArrayEquals(Decoder.index(source, new byte[99], 0), index.toByteArray());
  }

  /** As Flume and HBase write. The other reader stops after one member, as hadoop-lzo does. */
  @Test
  public void writingGoesOnAfterFinishAndReset() throws Exception {
    for (LzoCodec codec : Arrays.asList(new LzoCodec(), new LzopCodec())) {
      ByteArrayOutputStream file = new ByteArrayOutputStream();
      Compressor compressor = CodecPool.getCompressor(codec);
      try (CompressionOutputStream out =
          codec.createOutputStream(new FSDataOutputStream(file, null), compressor)) {
        for (int batch = 0; batch < 3; batch++) {
          out.resetState();
          out.write(CONTENT);
          out.finish();
          out.flush();
          assertThrows(IOException.class, () -> out.write(1));
        }
      }
      CodecPool.returnCompressor(compressor);
      CompressionCodec other =
          codec instanceof LzopCodec
              ? new io.airlift.compress.lzo.LzopCodec()
              : new io.airlift.compress.lzo.LzoCodec();
      assertArrayEquals(join(CONTENT, CONTENT, CONTENT), decode(other, file.toByteArray()));
    }
  }

  @Test
  public void aFileWhoseWriteFailedNeverLooksWhole() throws Exception {
    ByteArrayOutputStream file = new ByteArrayOutputStream();
    OutputStream failsOnce =
        new DataOutputStream(file) {
          private int writes;

          @Override
          public synchronized void write(byte[] bytes, int off, int len) throws IOException {
            if (++writes == 3) {
              throw new IOException("disk full");
            }
            super.write(bytes, off, len);
          }
        };
    OutputStream out = new LzopOutputStream(failsOnce, null, 9999, CompressionStrategy.LZO1X_1);
    assertThrows(IOException.class, () -> out.write(CONTENT));
    assertThrows(IOException.class, out::close);
    assertThrows(IOException.class, () -> decode(new LzopCodec(), file.toByteArray()));
  }

  @Test
  public void theCompressorAndDecompressorWorkInHadoopsOwnStreams() throws Exception {
    ByteArrayOutputStream file = new ByteArrayOutputStream();
    Compressor compressor = new LzoCompressor(CompressionStrategy.LZO1X_1, 65536);
    try (OutputStream out = new BlockCompressorStream(file, compressor, 65536, 4200)) {
      out.write(CONTENT);
    }
    byte[] bytes = file.toByteArray();
    assertArrayEquals(CONTENT, decode(new LzoCodec(), bytes));
    InputStream in = new ByteArrayInputStream(bytes);
    assertArrayEquals(CONTENT, readAll(new BlockDecompressorStream(in, new LzoDecompressor())));

    LzoDecompressor decompressor = new LzoDecompressor();
    decompressor.setInput(bytes, 8, 100);
    assertThrows(IOException.class, () -> decompressor.decompress(new byte[9], 0, 9));
  }

  @Test
  public void sequenceFilesReadBack() throws Exception {
    Path path = new Path(folder.getRoot().toURI() + "/a.seq");
    String[] values = Samples.lines(phones(3000)).toArray(new String[0]);
    values[7] = "";
    values[8] = new String(phones(20_000), "UTF-8");
    for (LzoCodec codec :
        Arrays.asList(new org.apache.hadoop.io.compress.LzoCodec(), new LzopCodec())) {
      for (CompressionType type : Arrays.asList(CompressionType.RECORD, CompressionType.BLOCK)) {
        try (Writer writer =
            SequenceFile.createWriter(
                conf("io.seqfile.compress.blocksize", "9000"),
                Writer.file(path),
                Writer.keyClass(LongWritable.class),
                Writer.valueClass(Text.class),
                Writer.compression(type, codec))) {
          for (int row = 0; row < values.length; row++) {
            writer.append(new LongWritable(row), new Text(values[row]));
          }
        }
        LongWritable key = new LongWritable();
        Text value = new Text();
        int rows = 0;
        try (SequenceFile.Reader reader =
            new SequenceFile.Reader(conf(), SequenceFile.Reader.file(path))) {
          for (; reader.next(key, value); rows++) {
            assertEquals(rows, key.get());
            assertEquals(values[rows], value.toString());
          }
        }
        assertEquals(values.length, rows);
      }
    }
  }
}
