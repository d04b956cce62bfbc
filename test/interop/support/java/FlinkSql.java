import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executors;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.runtime.util.EnvironmentInformation;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.types.Row;
import org.apache.flink.util.StringUtils;

/** Flink's batch SQL on one lasting mini-cluster, over HTTP on loopback. Arguments: the port, and Flink's settings as JSON. */
public class FlinkSql {
  record Request(String statement, List<String> queries) {}

  record Found(int query, Map<String, Object> row) {}

  private static final ObjectMapper JSON = new ObjectMapper();
  private static StreamExecutionEnvironment environment;
  private static StreamTableEnvironment tables;

  public static void main(String[] args) throws Exception {
    var settings = Configuration.fromMap(JSON.readerForMapOf(String.class).readValue(args[1]));
    settings.setString("rest.bind-port", "0");
    settings.setString("execution.runtime-mode", "batch");
    settings.setString("execution.batch-shuffle-mode", "ALL_EXCHANGES_PIPELINED");
    settings.setString("jobmanager.scheduler", "Default");
    settings.setString("parallelism.default", "1");
    settings.setString("table.exec.iceberg.infer-source-parallelism", "false");
    var layout = new MiniClusterConfiguration.Builder().setConfiguration(settings).setNumSlotsPerTaskManager(2);
    var cluster = new MiniCluster(layout.build());
    cluster.start();
    settings.setString("execution.target", "remote");
    settings.setString("rest.port", String.valueOf(cluster.getRestAddress().get().getPort()));
    environment = new StreamExecutionEnvironment(settings);
    // The planner works only on the thread that made it.
    var planner = Executors.newSingleThreadExecutor();
    tables = planner.submit(() -> StreamTableEnvironment.create(environment)).get();
    var server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])), 0);
    server.createContext("/", FlinkSql::answer);
    server.setExecutor(planner);
    server.start();
  }

  private static void answer(HttpExchange exchange) throws IOException {
    Object reply;
    try {
      var request = JSON.readValue(exchange.getRequestBody(), Request.class);
      reply = Map.of("result", request.queries() == null ? execute(request.statement()) : select(request.queries()));
    } catch (Throwable failure) {
      failure.printStackTrace();
      while (failure.getCause() != null) {
        failure = failure.getCause();
      }
      reply = Map.of("error", failure.toString());
    }
    exchange.sendResponseHeaders(200, 0);
    JSON.writeValue(exchange.getResponseBody(), reply);
    exchange.close();
  }

  /** Runs a statement to its end, and returns Flink's version. */
  private static Object execute(String statement) throws Exception {
    tables.executeSql(statement).await();
    return EnvironmentInformation.getVersion();
  }

  /** Runs the queries as one job, because a job costs far more than a scan of a small table. */
  private static Object select(List<String> queries) throws Exception {
    var results = new ArrayList<List<Object>>();
    DataStream<String> all = null;
    try {
      for (var query : queries) {
        int index = results.size();
        results.add(new ArrayList<>());
        var found =
            tables.toDataStream(tables.sqlQuery(query))
                .map(row -> JSON.writeValueAsString(new Found(index, plain(row))), Types.STRING);
        all = all == null ? found : all.union(found);
      }
      try (var rows = all.executeAndCollect()) {
        while (rows.hasNext()) {
          var found = JSON.readValue(rows.next(), Found.class);
          results.get(found.query()).add(found.row());
        }
      }
    } finally {
      // A query that could not be planned must not leave the others in the next job.
      environment.getTransformations().clear();
    }
    return results;
  }

  /** Whole numbers that JavaScript holds exactly stay numbers, and every other value becomes Flink's text for it. */
  private static Map<String, Object> plain(Row row) {
    var values = new LinkedHashMap<String, Object>();
    for (var name : row.getFieldNames(true)) {
      var value = row.getField(name);
      boolean isExact = value instanceof Integer || value instanceof Long n && n > -(1L << 53) && n < 1L << 53;
      values.put(name, value == null || isExact ? value : StringUtils.arrayAwareToString(value));
    }
    return values;
  }
}
