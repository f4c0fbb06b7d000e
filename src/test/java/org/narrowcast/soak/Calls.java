package org.narrowcast.soak;

import java.util.Random;
import java.util.function.IntUnaryOperator;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.collective.CollectiveException;
import org.narrowcast.collective.Communicator;

/** One rank's part in a seeded run of collectives. It checks every element of every result. */
final class Calls {
  private enum Kind {
    ALL_REDUCE,
    ARRAY,
    WIRE,
    ASYNC,
    REDUCE,
    REDUCE_SCATTER,
    ALL_GATHER,
    BROADCAST,
    GATHER,
    SCATTER,
    ALL_TO_ALL,
    RING,
    BARRIER
  }

  private static final Kind[] KINDS = Kind.values();
  private static final DataType[] TYPES = {
    DataType.FLOAT32, DataType.BFLOAT16, DataType.FLOAT8_E4M3FN, DataType.INT64
  };
  private static final Reduction SUM = Reduction.sum();

  private final Communicator world;
  private final Random random;
  private final int rank;
  private final int size;
  // These describe the call in progress.
  private DataType type;
  private int salt;

  private Calls(Communicator world, Random random) {
    this.world = world;
    this.random = random;
    rank = world.rank();
    size = world.size();
  }

  /** Runs {@code onDone} after each call that was right. */
  static void make(Communicator world, long seed, int calls, Runnable onDone) {
    Random random = new Random(seed);
    for (int call = 0; call < calls; call++) {
      if (random.nextInt(2000) == 0) {
        try (Communicator reversed = world.split(0, -world.rank())) {
          new Calls(reversed, random).makeOne();
        }
      } else {
        new Calls(world, random).makeOne();
      }
      onDone.run();
    }
  }

  private void makeOne() {
    Kind kind = KINDS[random.nextInt(KINDS.length)];
    type = kind == Kind.WIRE ? DataType.FLOAT32 : TYPES[random.nextInt(TYPES.length)];
    salt = random.nextInt();
    // Most calls are small. A few fill the links, and take many frames.
    int count = random.nextInt(random.nextInt(1000) == 0 ? 400_000 : 1 << random.nextInt(10));
    int root = random.nextInt(size);
    boolean cuts = kind == Kind.REDUCE_SCATTER || kind == Kind.SCATTER || kind == Kind.ALL_TO_ALL;
    boolean joins = kind == Kind.ALL_GATHER || kind == Kind.GATHER || kind == Kind.ALL_TO_ALL;
    float[] values = new float[cuts ? size * count : count];
    for (int i = 0; i < values.length; i++) {
      values[i] = input(rank, i);
    }
    try (Tensor in = Tensor.zeros(type, Device.CPU, values.length);
        Tensor out = Tensor.zeros(type, Device.CPU, joins ? (long) size * count : count)) {
      in.copyFrom(values);
      IntUnaryOperator expected = run(kind, values, in, out, root);
      float[] result = out.toFloatArray();
      for (int i = 0; i < result.length; i++) {
        if (result[i] != expected.applyAsInt(i)) {
          throw new AssertionError(
              "%s of %d %s on %s: element %d is %s, not %d"
                  .formatted(kind, count, type, world, i, result[i], expected.applyAsInt(i)));
        }
      }
    }
  }

  /** Returns what each element of {@code out} should be. */
  private IntUnaryOperator run(Kind kind, float[] values, Tensor in, Tensor out, int root) {
    int share = (int) out.count() / size;
    int mine = rank * (int) out.count();
    int previous = (rank + size - 1) % size;
    switch (kind) {
      case ALL_REDUCE -> world.allReduce(in, out, SUM);
      case ARRAY -> {
        world.allReduce(values, SUM);
        out.copyFrom(values);
      }
      case WIRE -> world.allReduce(in, out, Reduction.sum().wire(DataType.BFLOAT16));
      case ASYNC -> {
        Throwable failure =
            world.async(self -> self.allReduce(in, out, SUM)).handle((done, e) -> e).join();
        if (failure != null) {
          throw failure instanceof CollectiveException e ? e : new IllegalStateException(failure);
        }
      }
      case REDUCE -> world.reduce(in, out, SUM, root);
      case REDUCE_SCATTER -> world.reduceScatter(in, out, SUM);
      case ALL_GATHER -> world.allGather(in, out);
      case BROADCAST -> world.broadcast(in, out, root);
      case GATHER -> world.gather(in, out, root);
      case SCATTER -> world.scatter(in, out, root);
      case ALL_TO_ALL -> world.allToAll(in, out);
      case RING -> world.sendReceive(in, (rank + 1) % size, out, previous);
      case BARRIER -> world.barrier();
    }
    return switch (kind) {
      case ALL_REDUCE, ARRAY, WIRE, ASYNC -> this::sum;
      case REDUCE -> i -> rank == root ? sum(i) : 0;
      case REDUCE_SCATTER -> i -> sum(mine + i);
      case ALL_GATHER -> i -> input(i / share, i % share);
      case BROADCAST -> i -> input(root, i);
      case GATHER -> i -> rank == root ? input(i / share, i % share) : 0;
      case SCATTER -> i -> input(root, mine + i);
      case ALL_TO_ALL -> i -> input(i / share, rank * share + i % share);
      case RING -> i -> input(previous, i);
      case BARRIER -> i -> 0;
    };
  }

  /** From -2 to 1, so that every type holds the sum of eight ranks. */
  private int input(int ofRank, int index) {
    int mixed = (salt + ofRank * 1_000_003 + index) * 0x9E3779B1;
    return ((mixed ^ (mixed >>> 15)) * 0x85EBCA6B) >> 30;
  }

  private int sum(int index) {
    int sum = 0;
    for (int other = 0; other < size; other++) {
      sum += input(other, index);
    }
    return sum;
  }
}
