import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.*;
import org.apache.iceberg.hadoop.HadoopTables;

/**
 * Writes a table that lists many files, with the metrics of the files in `source`. Only the first file of each manifest
 * exists: it is a copy of the one in `sample`, and no other has an event_id below 10,000.
 */
public class WriteManifests {
  static List<DataFile> filesOf(Table table) {
    List<DataFile> files = new ArrayList<>();
    table.newScan().includeColumnStats().planFiles().forEach(task -> files.add(task.file()));
    return files;
  }

  public static void main(String[] args) throws Exception {
    HadoopTables tables = new HadoopTables(new Configuration());
    String location = args[0];
    Table source = tables.load(args[1]);
    DataFile sample = filesOf(tables.load(args[2])).get(0);
    int manifests = Integer.parseInt(args[3]), filesPerManifest = Integer.parseInt(args[4]);

    List<DataFile> models = filesOf(source);
    models.removeIf(file -> org.apache.iceberg.types.Conversions.<Long>fromByteBuffer(
        source.schema().findType(1), file.lowerBounds().get(1)) < 10_000);
    PartitionSpec spec = PartitionSpec.unpartitioned();
    Table table = tables.create(source.schema(), spec, location);
    Files.createDirectories(Path.of(location, "data"));
    Random random = new Random(1);
    AppendFiles append = table.newFastAppend();
    for (int m = 0; m < manifests; m++) {
      ManifestWriter<DataFile> writer =
          ManifestFiles.write(2, spec, table.io().newOutputFile(location + "/metadata/m" + m + ".avro"), null);
      for (int f = 0; f < filesPerManifest; f++) {
        UUID id = new UUID(random.nextLong(), random.nextLong());
        String path = String.format("%s/data/%05d-%d-%s-0-00001.parquet", location, f, m, id);
        if (f == 0) Files.copy(Path.of(sample.location().replaceFirst("^file:", "")), Path.of(path));
        DataFile model = f == 0 ? sample : models.get(random.nextInt(models.size()));
        writer.add(DataFiles.builder(spec).copy(model).withPath(path).build());
      }
      writer.close();
      append.appendManifest(writer.toManifestFile());
    }
    append.commit();
  }
}
