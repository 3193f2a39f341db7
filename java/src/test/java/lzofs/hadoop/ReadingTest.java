package lzofs.hadoop;

import static lzofs.hadoop.Samples.compress;
import static lzofs.hadoop.Samples.conf;
import static lzofs.hadoop.Samples.lzop;
import static lzofs.hadoop.Samples.phones;
import static lzofs.hadoop.Samples.readAll;
import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import com.hadoop.compression.lzo.LzoCodec;
import com.hadoop.compression.lzo.LzoCompressor;
import com.hadoop.compression.lzo.LzopCodec;
import com.hadoop.compression.lzo.LzopInputStream;
import java.io.BufferedInputStream;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Random;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.io.compress.BlockCompressorStream;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionOutputStream;
import org.apache.hadoop.io.compress.GzipCodec;
import org.apache.hadoop.io.compress.SplittableCompressionCodec.READ_MODE;
import org.apache.hadoop.util.ReflectionUtils;
import org.junit.Test;

/** The codecs' plain streams. */
public class ReadingTest {
  private static final byte[] CONTENT = phones(20_000);

  @Test
  public void theBufferSizeNeverLimitsReading() throws Exception {
    LzopCodec codec = new LzopCodec();
    codec.setConf(conf("io.compression.codec.lzo.buffersize", "4096"));
    byte[] large = new FileBuilder().member(CONTENT, true, () -> 1 << 20).bytes();
    for (byte[] file : Arrays.asList(lzop(CONTENT, "-9"), lzop(CONTENT, "--crc32"), large)) {
      assertArrayEquals(CONTENT, readAll(codec.createInputStream(new ByteArrayInputStream(file))));
    }
  }

  /** As elephant-bird reads. Blocks of 3 bytes are shorter than the longest block header. */
  @Test
  public void theFileUnderneathMayBeSoughtAndWatched() throws Exception {
    for (int blockLength : new int[] {3, 100_000}) {
      byte[] content = Arrays.copyOf(CONTENT, 6 * blockLength);
      FileBuilder built = new FileBuilder().member(content, false, () -> blockLength);
      FSDataInputStream file = new WatchedFile(built.bytes()).open();
      try (LzopInputStream in = (LzopInputStream) new LzopCodec().createInputStream(file)) {
        assertEquals((long) built.offsets.get(0), file.getPos());
        assertEquals(file.getPos(), in.getCompressedBytesRead());
        file.seek(built.offsets.get(3));
        for (int block = 3; block < 5; block++) {
          byte[] found = new byte[blockLength];
          IOUtils.readFully(in, found, 0, blockLength);
          int from = block * blockLength;
          assertArrayEquals(Arrays.copyOfRange(content, from, from + blockLength), found);
          assertEquals((long) built.offsets.get(block + 1), file.getPos());
        }
        in.read();
        file.seek(built.offsets.get(0));
        in.resetState();
        assertArrayEquals(content, readAll(in));
      }
    }
  }

  @Test
  public void theStreamMayComeFromAnotherCodecOrTheMiddleOfAFile() throws Exception {
    CompressionCodec gzip = ReflectionUtils.newInstance(GzipCodec.class, conf());
    InputStream inner = gzip.createInputStream(new WatchedFile(compress(gzip, lzop(CONTENT))));
    assertArrayEquals(CONTENT, readAll(new LzopCodec().createInputStream(inner)));

    FSDataInputStream file = new WatchedFile(Samples.join(new byte[9], lzop(CONTENT))).open();
    file.seek(9);
    assertArrayEquals(CONTENT, readAll(new LzopCodec().createInputStream(file)));
  }

  /**
   * As HBase's write-ahead log reads: one stream, whose input is refilled for each value with no
   * {@code resetState}. Hadoop's own framing ends a value of several chunks with an empty group.
   */
  @Test
  public void aStreamWhoseInputIsRefilledGivesEachValue() throws Exception {
    ByteArrayOutputStream written = new ByteArrayOutputStream();
    for (CompressionOutputStream out :
        Arrays.asList(
            new LzoCodec().createOutputStream(written),
            new BlockCompressorStream(written, new LzoCompressor(null), 4096, 400))) {
      Refilled input = new Refilled();
      InputStream in = new BufferedInputStream(new LzoCodec().createInputStream(input), 1024);
      Random random = new Random(1);
      for (int edit = 0; edit < 100; edit++) {
        int len = new int[] {0, 1, 100, 3696, 20_000, 600_000}[random.nextInt(6)];
        byte[] value = Arrays.copyOfRange(CONTENT, edit, edit + len);
        written.reset();
        out.resetState();
        out.write(value);
        out.finish();
        // HBase skips an empty value's bytes itself.
        if (len > 0) {
          input.refill(written.toByteArray());
          byte[] found = new byte[len];
          IOUtils.readFully(in, found, 0, len);
          assertArrayEquals(value, found);
          assertTrue(input.available() == 0 || input.available() == 4);
        }
      }
    }
  }

  private static final class Refilled extends ByteArrayInputStream {
    Refilled() {
      super(new byte[0]);
    }

    void refill(byte[] bytes) {
      buf = bytes;
      pos = 0;
      count = bytes.length;
    }
  }

  @Test
  public void aLargeFileThatIsReadWholeLogsTheSettingThatSplitsIt() throws Exception {
    ByteBuffer file = ByteBuffer.allocate(257 << 20);
    byte[] small =
        new FileBuilder().member(Samples.noise(1, 256 << 10), false, () -> 1 << 20).bytes();
    int header = small.length - (256 << 10) - 12;
    file.put(small, 0, header);
    while (file.position() < 256 << 20) {
      file.put(small, header, (256 << 10) + 8);
    }
    byte[] large = Arrays.copyOf(file.array(), file.position() + 4);
    assertEquals("", logOfReading(small, conf()));
    assertEquals("", logOfReading(large, conf("skip.footer.line.count", "1")));
    String log = logOfReading(large, conf());
    assertTrue(log, log.matches(".*io.compression.codecs=" + Samples.SPLIT_CODECS + "\\R"));
  }

  private static String logOfReading(byte[] file, Configuration conf) throws IOException {
    try (Log log = new Log()) {
      InputStream in = new LzopInputStream(new WatchedFile(file).open(), conf);
      IOUtils.copyBytes(in, new IOUtils.NullOutputStream(), 64 << 10, true);
      return log.text();
    }
  }

  @Test
  public void aFailedReadIsNeverAnEnd() throws Exception {
    WatchedFile file = new WatchedFile(lzop(CONTENT));
    file.failsFrom = 200_000;
    try (InputStream in = new LzopCodec().createInputStream(file.open())) {
      for (int attempt = 0; attempt < 2; attempt++) {
        IOException error = assertThrows(IOException.class, () -> in.skip(CONTENT.length));
        assertEquals("the connection broke", error.getMessage());
      }
    }
  }

  @Test
  public void damageGivesTheGoodBytesAndThenAnIoException() throws Exception {
    byte[] content = phones(300);
    byte[] lzo = new FileBuilder().member(content, true, () -> 2000).bytes();
    byte[] deflate = new FileBuilder().groups(content, () -> 2000, 900).bytes();
    Random random = new Random(1);
    int failures = 0;
    for (int round = 0; round < 4000; round++) {
      boolean hasChecksums = round % 2 == 0;
      byte[] file = (hasChecksums ? lzo : deflate).clone();
      int at = random.nextInt(random.nextBoolean() ? 60 : file.length);
      file[at] ^= (byte) (1 + random.nextInt(255));
      ByteArrayOutputStream good = new ByteArrayOutputStream();
      InputStream source = new WatchedFile(file).open();
      long start = round % 4 < 2 ? 0 : random.nextInt(file.length);
      try (InputStream in =
          new SplitLzoCodec()
              .createInputStream(source, null, start, file.length, READ_MODE.BYBLOCK)) {
        IOUtils.copyBytes(in, good, 4096, false);
        assertTrue("round " + round, !hasChecksums || start > 0 || good.size() == content.length);
      } catch (IOException error) {
        assertTrue(error.getMessage(), error.getMessage().contains(" at offset "));
        failures++;
      }
      if (hasChecksums && start == 0) {
        assertArrayEquals(Arrays.copyOf(content, good.size()), good.toByteArray());
      }
    }
    assertTrue(failures > 2000);
  }
}
