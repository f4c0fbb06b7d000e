package org.narrowcast.spark;

import org.apache.spark.SparkEnv;
import org.narrowcast.collective.Communicator;
import org.narrowcast.collective.Rendezvous;

/** Where Spark listens in this JVM, and by what name the rest of the cluster calls it. */
record Host(String bound, String advertised) {
  static Host current() {
    SparkEnv spark = SparkEnv.get();
    String advertised = spark.blockManager().blockManagerId().host();
    boolean isDriver = spark.executorId().equals("driver");
    String bound = isDriver ? spark.conf().get("spark.driver.bindAddress", advertised) : advertised;
    return new Host(withoutBrackets(bound), withoutBrackets(advertised));
  }

  Rendezvous listen() {
    return Rendezvous.create(bound, 0, advertised);
  }

  Communicator.Builder rank(Rendezvous meeting, int rank, int size) {
    return Communicator.builder(meeting)
        .rank(rank, size)
        .bindHost(bound)
        .advertisedHost(advertised);
  }

  /** Spark writes an IPv6 address as in a URL. */
  private static String withoutBrackets(String host) {
    return host.replaceAll("[\\[\\]]", "");
  }
}
