import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.BigIntType;
import org.apache.flink.table.types.logical.VarCharType;
import org.apache.flink.types.RowKind;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.flink.CatalogLoader;
import org.apache.iceberg.flink.TableLoader;
import org.apache.iceberg.flink.sink.FlinkSink;
import org.apache.iceberg.flink.sink.IcebergSink;

/** Streams one changelog into Iceberg tables from a Flink mini-cluster. flink.ts starts it. */
public class UpsertJob {
  record Target(String name, String sink) {}

  record Options(
      String folder, Map<String, String> catalog, List<Target> tables, Map<String, String> flink, boolean upsert) {}

  record Row(long id, String region, long version, String note) {}

  record Change(RowKind kind, Row row) {}

  /** The changelog is the same in every run, so its position is all the state there is. */
  static class Changelog implements SourceFunction<RowData>, CheckpointedFunction {
    private static final String[] REGIONS = {"eu", "us", "ap"};
    private static final int KEYS = 6000;
    private static final int HOT_KEYS = 30;

    private final String folder;
    private final boolean upsert;
    private volatile boolean cancelled;
    private long position;
    private transient ListState<Long> state;

    Changelog(String folder, boolean upsert) {
      this.folder = folder;
      this.upsert = upsert;
    }

    /** Applies the change at a position to the model. Hot keys change several times in each checkpoint. */
    private Change apply(long at, Map<Long, Row> model) {
      var random = new SplittableRandom(at);
      long id = upsert ? random.nextInt(random.nextInt(4) == 0 ? HOT_KEYS : KEYS) : at;
      if (model.containsKey(id) && random.nextInt(5) == 0) {
        return new Change(RowKind.DELETE, model.remove(id));
      }
      var note = random.nextInt(10) == 0 ? null : Long.toHexString(random.nextLong());
      var row = new Row(id, REGIONS[(int) (id % REGIONS.length)], at, note);
      return new Change(model.put(id, row) == null ? RowKind.INSERT : RowKind.UPDATE_AFTER, row);
    }

    @Override
    public void run(SourceContext<RowData> context) throws Exception {
      var model = new HashMap<Long, Row>();
      for (long at = 0; at < position; at++) {
        apply(at, model);
      }
      Files.writeString(Path.of(folder, "running"), "");
      while (!cancelled && !Files.exists(Path.of(folder, "finish"))) {
        synchronized (context.getCheckpointLock()) {
          for (int i = 0; i < 10; i++) {
            context.collect(rowData(apply(position++, model)));
          }
        }
        Thread.sleep(40);
      }
      new ObjectMapper().writeValue(Path.of(folder, "model.json").toFile(), model.values());
    }

    private static RowData rowData(Change change) {
      var row = change.row();
      var region = StringData.fromString(row.region());
      return GenericRowData.ofKind(change.kind(), row.id(), region, row.version(), StringData.fromString(row.note()));
    }

    @Override
    public void cancel() {
      cancelled = true;
    }

    @Override
    public void snapshotState(FunctionSnapshotContext context) throws Exception {
      state.update(List.of(position));
    }

    @Override
    public void initializeState(FunctionInitializationContext context) throws Exception {
      state = context.getOperatorStateStore().getListState(new ListStateDescriptor<>("position", Long.class));
      for (long restored : state.get()) {
        position = restored;
      }
    }
  }

  public static void main(String[] args) throws Exception {
    var options = new ObjectMapper().readValue(args[0], Options.class);
    var outcome = "finished";
    try {
      execute(options);
    } catch (Throwable failure) {
      failure.printStackTrace();
      outcome = "failed";
    }
    Files.writeString(Path.of(options.folder(), outcome), "");
    System.exit(0);
  }

  private static void execute(Options options) throws Exception {
    var environment = StreamExecutionEnvironment.createLocalEnvironment(1, Configuration.fromMap(options.flink()));
    var text = VarCharType.STRING_TYPE;
    var type = InternalTypeInfo.ofFields(new BigIntType(), text, new BigIntType(), text);
    var changes = environment.addSource(new Changelog(options.folder(), options.upsert()), type).uid("changelog");
    var hadoop = new org.apache.hadoop.conf.Configuration();
    var implementation = options.catalog().getOrDefault("catalog-impl", "org.apache.iceberg.hadoop.HadoopCatalog");
    var catalog = CatalogLoader.custom("lake", options.catalog(), hadoop, implementation);
    for (var target : options.tables()) {
      var table = TableLoader.fromCatalog(catalog, TableIdentifier.parse(target.name()));
      if ("IcebergSink".equals(target.sink())) {
        IcebergSink.forRowData(changes).tableLoader(table).upsert(options.upsert()).uidSuffix(target.name()).append();
      } else {
        FlinkSink.forRowData(changes).tableLoader(table).upsert(options.upsert()).uidPrefix(target.name()).append();
      }
    }
    environment.execute("upserts");
  }
}
