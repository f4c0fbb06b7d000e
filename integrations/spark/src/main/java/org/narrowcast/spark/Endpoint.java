package org.narrowcast.spark;

import java.util.function.UnaryOperator;
import org.apache.spark.SparkEnv;
import org.apache.spark.rpc.RpcCallContext;
import org.apache.spark.rpc.RpcEndpoint;
import org.apache.spark.rpc.RpcEndpointRef;
import org.apache.spark.rpc.RpcEnv;
import org.apache.spark.util.RpcUtils;
import scala.PartialFunction;
import scala.concurrent.Future;
import scala.reflect.ClassTag$;
import scala.runtime.AbstractPartialFunction;
import scala.runtime.BoxedUnit;

/**
 * Answers questions that come over Spark's own connections between driver and executors. So it
 * needs no port, and has whatever authentication and encryption Spark has. Spark reads messages
 * with its own class loader, so they hold only its types and the JDK's.
 */
final class Endpoint implements RpcEndpoint, AutoCloseable {
  private final RpcEnv environment = SparkEnv.get().rpcEnv();
  private final UnaryOperator<Object> answers;
  final RpcEndpointRef address;

  Endpoint(String name, UnaryOperator<Object> answers) {
    this.answers = answers;
    this.address = environment.setupEndpoint(name, this);
  }

  /** Returns at once. The answer fails if the connection ends, or after Spark's RPC timeout. */
  static Future<Object> ask(RpcEndpointRef address, Object question) {
    return address.ask(question, ClassTag$.MODULE$.apply(Object.class));
  }

  static Object await(Future<Object> answer) {
    return RpcUtils.askRpcTimeout(SparkEnv.get().conf()).awaitResult(answer);
  }

  @Override
  public RpcEnv rpcEnv() {
    return environment;
  }

  @Override
  public PartialFunction<Object, BoxedUnit> receiveAndReply(RpcCallContext asker) {
    return new AbstractPartialFunction<Object, BoxedUnit>() {
      @Override
      public boolean isDefinedAt(Object question) {
        return true;
      }

      @Override
      public BoxedUnit apply(Object question) {
        try {
          asker.reply(answers.apply(question));
        } catch (LinkageError e) { // Spark passes on exceptions, but would end the JVM for this.
          asker.sendFailure(e);
        }
        return BoxedUnit.UNIT;
      }
    };
  }

  @Override
  public void close() {
    environment.stop(address);
  }
}
