package org.narrowcast.benchmarks;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.PrintWriter;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;

/** Answers the harness's requests, which {@code harness/contenders.py} describes. */
final class Server {
  /** A job whose inputs are ready. */
  interface Prepared {
    double measure(String quantity, int calls) throws Exception;
  }

  private record Held(Inputs inputs, Prepared prepared) {}

  private Server() {}

  /** Returns when the harness hangs up. */
  static void serve(Path socket, String greeting, BiFunction<Job, Inputs, Prepared> prepare)
      throws Exception {
    Map<Job, Held> jobs = new HashMap<>();
    try (SocketChannel channel = SocketChannel.open(UnixDomainSocketAddress.of(socket))) {
      BufferedReader requests = new BufferedReader(Channels.newReader(channel, UTF_8));
      PrintWriter replies = new PrintWriter(Channels.newWriter(channel, UTF_8), true);
      replies.println(greeting);
      for (String line = requests.readLine(); line != null; line = requests.readLine()) {
        List<String> fields = List.of(line.split(" ", -1));
        Job job = Job.parse(fields.subList(2, fields.size()));
        Held held = jobs.get(job);
        if (held == null) {
          Inputs inputs = new Inputs(job, Samples.read(socket.resolveSibling(job.data())));
          held = new Held(inputs, prepare.apply(job, inputs));
          jobs.put(job, held);
        }
        if (fields.get(0).equals("release")) {
          held.inputs().close();
          jobs.remove(job);
          replies.println(0);
        } else {
          replies.println(held.prepared().measure(fields.get(0), Integer.parseInt(fields.get(1))));
        }
      }
    }
  }
}
