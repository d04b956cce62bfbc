import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.HMSHandler;
import org.apache.hadoop.hive.metastore.HMSHandlerProxyFactory;
import org.apache.hadoop.hive.metastore.IHMSHandler;
import org.apache.hadoop.hive.metastore.TUGIBasedProcessor;
import org.apache.hadoop.hive.metastore.conf.MetastoreConf;
import org.apache.hadoop.hive.metastore.security.TUGIContainingTransport;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/** Hive 4's metastore on Derby, on loopback. Arguments: the port, and the script of Hive's schema. */
public class Metastore4 {
  public static void main(String[] args) throws Exception {
    Configuration conf = MetastoreConf.newMetastoreConf();
    String database = MetastoreConf.getVar(conf, MetastoreConf.ConfVars.CONNECT_URL_KEY);
    try (Connection connection = DriverManager.getConnection(database)) {
      for (String statement : Files.readString(Path.of(args[1])).replaceAll("--.*", "").split(";")) {
        if (!statement.isBlank()) connection.createStatement().execute(statement);
      }
    }
    IHMSHandler handler = withSerialLockCalls(HMSHandlerProxyFactory.getProxy(conf, new HMSHandler("firn", conf), false));
    TServerSocket socket = new TServerSocket(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
    TThreadPoolServer.Args server = new TThreadPoolServer.Args(socket);
    server.transportFactory(new TUGIContainingTransport.Factory()).processor(new TUGIBasedProcessor<>(handler));
    new TThreadPoolServer(server).serve();
  }

  /** On Derby, a `lock` and a `check_lock` that overlap can deadlock the server. No such call waits for a table's lock. */
  static IHMSHandler withSerialLockCalls(IHMSHandler handler) {
    InvocationHandler inner = Proxy.getInvocationHandler(handler);
    InvocationHandler serial = (proxy, method, args) -> {
      if (!method.getName().matches(".*locks?|heartbeat")) return inner.invoke(handler, method, args);
      synchronized (inner) {
        return inner.invoke(handler, method, args);
      }
    };
    return (IHMSHandler) Proxy.newProxyInstance(IHMSHandler.class.getClassLoader(), new Class<?>[] {IHMSHandler.class}, serial);
  }
}
