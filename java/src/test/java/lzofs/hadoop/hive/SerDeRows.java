package lzofs.hadoop.hive;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.InputStream;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Base64;
import java.util.Map;
import java.util.Properties;
import java.util.StringJoiner;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe;
import org.apache.hadoop.hive.serde2.objectinspector.ListObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.MapObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.ObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.PrimitiveObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.StructField;
import org.apache.hadoop.hive.serde2.objectinspector.StructObjectInspector;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.util.LineReader;

/**
 * Says what Hive's own {@code LazySimpleSerDe} reads, for python/tests/test_dataset_hive.py. It
 * runs on Hive 2.3 and 4.0.
 *
 * <p>For each argument TABLE, it reads TABLE.txt under TABLE.properties, and writes a line of JSON
 * for each row to TABLE.rows. A row, a struct, an array, a map and a map's entry are lists. Any
 * other value is the base64 of its text, or of its bytes. One on which Hive throws is false.
 */
public final class SerDeRows {
  private SerDeRows() {}

  public static void main(String[] tables) throws Exception {
    for (String table : tables) {
      Properties properties = new Properties();
      try (InputStream in = Files.newInputStream(Paths.get(table + ".properties"))) {
        properties.load(in);
      }
      LazySimpleSerDe serDe = new LazySimpleSerDe();
      serDe.initialize(new Configuration(false), properties, new Properties());
      try (LineReader lines = new LineReader(Files.newInputStream(Paths.get(table + ".txt")));
          Writer rows = Files.newBufferedWriter(Paths.get(table + ".rows"))) {
        for (Text line = new Text(); lines.readLine(line) > 0; line = new Text()) {
          rows.write(json(serDe.deserialize(line), serDe.getObjectInspector()) + "\n");
        }
      }
    }
  }

  private static String json(Object value, ObjectInspector type) {
    if (value == null) {
      return "null";
    }
    StringJoiner items = new StringJoiner(",", "[", "]");
    if (type instanceof StructObjectInspector) {
      StructObjectInspector struct = (StructObjectInspector) type;
      for (StructField field : struct.getAllStructFieldRefs()) {
        try {
          items.add(json(struct.getStructFieldData(value, field), field.getFieldObjectInspector()));
        } catch (RuntimeException e) {
          items.add("false");
        }
      }
    } else if (type instanceof ListObjectInspector) {
      ListObjectInspector list = (ListObjectInspector) type;
      for (Object item : list.getList(value)) {
        items.add(json(item, list.getListElementObjectInspector()));
      }
    } else if (type instanceof MapObjectInspector) {
      MapObjectInspector map = (MapObjectInspector) type;
      for (Map.Entry<?, ?> entry : map.getMap(value).entrySet()) {
        String key = json(entry.getKey(), map.getMapKeyObjectInspector());
        items.add("[" + key + "," + json(entry.getValue(), map.getMapValueObjectInspector()) + "]");
      }
    } else {
      Object plain = ((PrimitiveObjectInspector) type).getPrimitiveJavaObject(value);
      byte[] bytes = plain instanceof byte[] ? (byte[]) plain : plain.toString().getBytes(UTF_8);
      return '"' + Base64.getEncoder().encodeToString(bytes) + '"';
    }
    return items.toString();
  }
}
