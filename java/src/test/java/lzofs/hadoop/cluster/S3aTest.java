package lzofs.hadoop.cluster;

import static org.junit.Assert.assertNotNull;
import static org.junit.Assert.assertTrue;

import com.hadoop.compression.lzo.LzoCodec;
import com.hadoop.compression.lzo.LzoIndex;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import lzofs.hadoop.Reader;
import lzofs.hadoop.Samples;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.junit.Test;

/** {@code hadoop-aws} on the S3 server of {@code scripts/with-servers}. */
public class S3aTest {
  private static final byte[] CONTENT = Samples.phones(900_000);

  private static JobConf conf() {
    String endpoint = System.getenv("LZOFS_TEST_S3");
    assertNotNull("Run this under scripts/with-servers", endpoint);
    return Samples.splitting(
        "fs.s3a.endpoint", endpoint,
        "fs.s3a.endpoint.region", "us-east-1",
        "fs.s3a.path.style.access", "true",
        "fs.s3a.aws.credentials.provider", "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "fs.s3a.access.key", System.getenv("AWS_ACCESS_KEY_ID"),
        "fs.s3a.secret.key", System.getenv("AWS_SECRET_ACCESS_KEY"),
        "fs.s3a.fast.upload.buffer", "array");
  }

  @Test(timeout = 300_000)
  public void aTaskMakesAtMostFiveGets() throws Exception {
    Path lzo = new Path("s3a://test/jar/a.lzo");
    Path deflate = new Path("s3a://test/jar/a.lzo_deflate");
    try (FileSystem fs = lzo.getFileSystem(conf())) {
      put(fs, lzo, Samples.lzop(CONTENT));
      put(fs, deflate, Samples.compress(new LzoCodec(), CONTENT));
      checkTasks(fs, lzo);
      checkTasks(fs, deflate);
      LzoIndex.createIndex(fs, lzo);
      checkTasks(fs, lzo);
    }
  }

  private static void put(FileSystem fs, Path path, byte[] bytes) throws Exception {
    try (OutputStream out = fs.create(path)) {
      out.write(bytes);
    }
  }

  private static void checkTasks(FileSystem fs, Path file) throws Exception {
    for (Reader reader : new Reader[] {Reader.LZO, Reader.STOCK}) {
      List<String> found = new ArrayList<>();
      List<Long> gets = new ArrayList<>();
      for (Object split : reader.plan(conf(), file, 4 << 20)) {
        long before = gets(fs);
        found.addAll(reader.read(conf(), new Object[] {split}));
        gets.add(gets(fs) - before);
      }
      System.out.printf("GETs of each task of %s on %s: %s%n", reader, file, gets);
      assertTrue(gets.size() >= 3);
      assertTrue(gets.toString(), gets.stream().allMatch(count -> count >= 1 && count <= 5));
      assertTrue(Samples.lines(CONTENT).equals(found));
    }
  }

  private static long gets(FileSystem fs) {
    return fs.getStorageStatistics().getLong("action_http_get_request");
  }
}
