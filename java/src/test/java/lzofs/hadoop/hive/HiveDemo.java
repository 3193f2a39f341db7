package lzofs.hadoop.hive;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.List;
import lzofs.hadoop.Samples;
import org.apache.hadoop.fs.Path;

/** {@code make demo-hive}. Arguments: the benchmark CSV's .lzo, lzop's counts, an empty folder. */
public final class HiveDemo {
  private static final String INPUT_FORMAT = "hive.input.format";

  /** With the file's size and its block size, these decide the number of mappers. */
  private static final String[] SPLIT_SETTINGS = {
    INPUT_FORMAT,
    Warehouse.CODECS,
    Warehouse.MAX_SPLIT,
    "mapreduce.input.fileinputformat.split.minsize",
    "mapreduce.job.maps"
  };

  private HiveDemo() {}

  public static void main(String[] args) {
    try (Warehouse hive = new Warehouse(new File(args[2]), 128 << 20)) {
      run(hive, new Path(args[0]), Files.readAllLines(Paths.get(args[1])));
    } catch (Exception failure) {
      failure.printStackTrace();
      System.exit(1);
    }
    // Hive leaves threads behind.
    System.exit(0);
  }

  private static void run(Warehouse hive, Path lzo, List<String> expected) throws Exception {
    Path file = hive.fs.makeQualified(new Path("/phones/phones.csv.lzo"));
    hive.fs.copyFromLocalFile(lzo, file);
    long size = hive.fs.getFileStatus(file).getLen();
    System.out.printf(
        "%n== %s: %d bytes, with dfs.blocksize=%d%n",
        file, size, hive.fs.getFileStatus(file).getBlockSize());
    String create = Warehouse.createTable("phones", Warehouse.LZO_FORMAT);
    String query = String.format(Warehouse.COUNT, "phones");
    System.out.printf("%s;%n%s;%n", create, query);
    hive.run(create);
    count(hive, "Hive's defaults", query, expected, 1);

    hive.conf.set(INPUT_FORMAT, Warehouse.INPUT_FORMATS[1]);
    count(hive, "The table's own format plans, with no index", query, expected, 2);

    hive.conf.set(INPUT_FORMAT, Warehouse.INPUT_FORMATS[0]);
    hive.conf.setLong(Warehouse.MAX_SPLIT, 128 << 20);
    hive.nameCodecs(Samples.SPLIT_CODECS);
    count(hive, "The Combine format with the Split codecs, and no index", query, expected, 2);
    System.out.println("\nAll of these counts are lzop's.");
  }

  private static void count(
      Warehouse hive, String title, String query, List<String> expected, int mappers)
      throws Exception {
    System.out.printf("%n== %s%n", title);
    for (String name : SPLIT_SETTINGS) {
      System.out.printf("   %s=%s%n", name, hive.conf.get(name, ""));
    }
    List<String> counts = hive.run(query);
    System.out.printf("Mappers: %d%n", hive.mappers());
    counts.forEach(System.out::println);
    if (!counts.equals(expected) || hive.mappers() != mappers) {
      throw new IllegalStateException("expected " + mappers + " mappers, and " + expected);
    }
  }
}
