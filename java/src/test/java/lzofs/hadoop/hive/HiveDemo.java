package lzofs.hadoop.hive;

import com.hadoop.compression.lzo.LzoIndexer;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.List;
import org.apache.hadoop.fs.Path;

/** {@code make demo-hive}. Arguments: the benchmark CSV's .lzo, lzop's counts, an empty folder. */
public final class HiveDemo {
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
    System.out.printf("%n== %s: %d bytes, in blocks of 128 MiB%n", file, size);
    String create = Warehouse.createTable("phones", Warehouse.LZO_FORMAT);
    String query = String.format(Warehouse.COUNT, "phones");
    System.out.printf("%s;%n%s;%n", create, query);
    hive.run(create);
    for (String index : new String[] {"no index", "an index"}) {
      for (String format : Warehouse.INPUT_FORMATS) {
        hive.conf.set("hive.input.format", format);
        List<String> counts = hive.run(query);
        String name = format.substring(format.lastIndexOf('.') + 1);
        System.out.printf("%n== %s, %s: %d mappers%n", name, index, hive.mappers());
        counts.forEach(System.out::println);
        if (!counts.equals(expected) || hive.mappers() != 2) {
          throw new IllegalStateException("expected two mappers and lzop's counts: " + expected);
        }
      }
      new LzoIndexer(hive.conf).index(file);
    }
    System.out.println("\nAll of these counts are lzop's.");
  }
}
