package org.narrowcast.cli.bench;

import java.util.Locale;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.cli.options.Names;
import org.narrowcast.collective.Communicator;
import picocli.CommandLine.ITypeConverter;

/** What {@code bench} can time, with the sizes and the bus bandwidth that nccl-tests defines. */
enum BenchCollective {
  ALLREDUCE,
  REDUCE,
  REDUCESCATTER,
  ALLGATHER,
  BROADCAST,
  GATHER,
  SCATTER,
  ALLTOALL,
  SENDRECV,
  BARRIER;

  /** Takes allReduce, all_reduce and all-reduce too. */
  static final class Parser implements ITypeConverter<BenchCollective> {
    @Override
    public BenchCollective convert(String name) throws Exception {
      String plain = name.replaceAll("[-_]", "").toLowerCase(Locale.ROOT);
      return Names.converter(BenchCollective.class)
          .convert(plain.replace("sendreceive", "sendrecv"));
    }
  }

  boolean reduces() {
    return this == ALLREDUCE || this == REDUCE || this == REDUCESCATTER;
  }

  boolean hasRoot() {
    return this == REDUCE || this == BROADCAST || this == GATHER || this == SCATTER;
  }

  /** How many times the count its input holds. */
  int inputShares(int ranks) {
    return this == REDUCESCATTER || this == SCATTER || this == ALLTOALL ? ranks : 1;
  }

  int outputShares(int ranks) {
    return this == ALLGATHER || this == GATHER || this == ALLTOALL ? ranks : 1;
  }

  /** How many times the count the larger buffer holds, whose bytes are the size. */
  int shares(int ranks) {
    return Math.max(inputShares(ranks), outputShares(ranks));
  }

  /** What each rank must send or receive at least, as a share of the size. */
  double busFactor(int ranks) {
    double others = (ranks - 1.0) / ranks;
    return switch (this) {
      case ALLREDUCE -> 2 * others;
      case REDUCESCATTER, ALLGATHER, GATHER, SCATTER, ALLTOALL -> others;
      case REDUCE, BROADCAST, SENDRECV, BARRIER -> 1;
    };
  }

  Runnable bind(Communicator world, Tensor input, Tensor output, Reduction reduction, int root) {
    int next = (world.rank() + 1) % world.size();
    int previous = (world.rank() + world.size() - 1) % world.size();
    return switch (this) {
      case ALLREDUCE -> () -> world.allReduce(input, output, reduction);
      case REDUCE -> () -> world.reduce(input, output, reduction, root);
      case REDUCESCATTER -> () -> world.reduceScatter(input, output, reduction);
      case ALLGATHER -> () -> world.allGather(input, output);
      case BROADCAST -> () -> world.broadcast(input, output, root);
      case GATHER -> () -> world.gather(input, output, root);
      case SCATTER -> () -> world.scatter(input, output, root);
      case ALLTOALL -> () -> world.allToAll(input, output);
      case SENDRECV -> () -> world.sendReceive(input, next, output, previous);
      case BARRIER -> world::barrier;
    };
  }

  /** The rank whose input fills a share of this rank's output, where nothing is reduced. */
  int sourceOf(int share, int rank, int ranks, int root) {
    return switch (this) {
      case BROADCAST, SCATTER -> root;
      case SENDRECV -> (rank + ranks - 1) % ranks;
      default -> share;
    };
  }

  boolean writesOn(int rank, int root) {
    return rank == root || (this != REDUCE && this != GATHER);
  }
}
