package org.narrowcast.collective;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.internal.Abi;

/**
 * One rank's end of a group of threads, processes or machines that combine and exchange tensors.
 *
 * <pre>{@code
 * try (Communicator world = Communicator.fromEnvironment()) {
 *   world.allReduce(gradients, Reduction.avg());
 * }
 * }</pre>
 *
 * <p>Every rank must make the same collective calls in the same order. Tensors count as flat: their
 * shapes are ignored. A reduction gives every rank the bits that {@link Reduction#apply} would give
 * the ranks' inputs in rank order, whatever the transport or the algorithm. An input and an output
 * must not overlap, unless the method says how it works in place.
 *
 * <p>No call waits for ever. If the ranks disagree on a call, or one dies, aborts, is interrupted
 * or stays silent for the timeout, every rank gets a {@link CollectiveException}, and so does every
 * later call; {@link #shrink} lets the survivors go on. An interrupted thread keeps its interrupt
 * status. A call refused with {@link IllegalArgumentException} or {@link
 * UnsupportedOperationException} has sent nothing.
 *
 * <p>A call on GPU tensors is queued on the thread's {@link org.narrowcast.CudaStream}, and its
 * failure is thrown by the next call or synchronization. A communicator works on one GPU.
 *
 * <p>Calls run one at a time, in the order made. Any thread may make them, virtual or not, but
 * every rank needs the same order: a collective that is called or started while another thread is
 * blocked in one throws {@link IllegalStateException}, and aborts the communicator.
 */
public final class Communicator implements AutoCloseable {
  private final NativeCommunicator comm;
  private final Dispatcher dispatcher;
  private final Device device;

  private Communicator(
      NativeCommunicator comm, AlgorithmChoices algorithms, Device device, boolean isShrunk) {
    this.comm = comm;
    this.dispatcher = new Dispatcher(this, comm, algorithms);
    this.device = device;
    if (device.isCuda()) {
      comm.openDeviceOrClose(device, isShrunk);
    }
  }

  /**
   * Joins the ranks that {@code narrowcast run}, mpirun, srun or torchrun started, or that {@code
   * NARROWCAST_RANK}, {@code NARROWCAST_SIZE} and {@code NARROWCAST_RENDEZVOUS} describe. Outside
   * any launcher it is a world of one, and of nested launchers the innermost decides.
   *
   * @throws IllegalArgumentException if a launcher's variables are malformed or incomplete
   * @throws CollectiveException if the ranks do not all join
   */
  public static Communicator fromEnvironment() {
    return builder().open();
  }

  /** Starts a communicator that joins as {@link #fromEnvironment} does. */
  public static Builder builder() {
    return new Builder(null);
  }

  /**
   * Starts a communicator whose ranks meet at {@code rendezvous}. It needs {@link Builder#rank}.
   */
  public static Builder builder(Rendezvous rendezvous) {
    return new Builder(rendezvous.toString());
  }

  /** Returns this rank's number, from 0. */
  public int rank() {
    return comm.rank;
  }

  /** Returns the number of ranks. */
  public int size() {
    return comm.size;
  }

  /** Returns how many of the other ranks this one reaches by shared memory. The rest use TCP. */
  public int sharedMemoryPeers() {
    return comm.sharedMemoryPeers;
  }

  /** Returns what this rank has done so far. It does not wait for a call in progress. */
  public Statistics statistics() {
    return comm.statistics();
  }

  /** Returns the names that {@link Builder#algorithm} and a {@link Selector} can choose from. */
  public List<String> algorithms(Collective collective, Device device) {
    return comm.algorithms(collective, device);
  }

  /** Replaces {@code data} on every rank with the reduction of all ranks' data. */
  public void allReduce(Tensor data, Reduction reduction) {
    allReduce(data, data, reduction);
  }

  /** Reduces all ranks' inputs into every rank's output, whose type may be another. */
  public void allReduce(Tensor input, Tensor output, Reduction reduction) {
    dispatcher.reduce(Collective.ALL_REDUCE, input, requireNonNull(output, "output"), reduction, 0);
  }

  /** Reduces an array where it lies. Other ranks may pass a float32 tensor. */
  public void allReduce(float[] data, Reduction reduction) {
    ArrayCalls.FLOATS.allReduce(dispatcher, data, reduction);
  }

  /** Reduces an array where it lies. Other ranks may pass a float64 tensor. */
  public void allReduce(double[] data, Reduction reduction) {
    ArrayCalls.DOUBLES.allReduce(dispatcher, data, reduction);
  }

  /** Reduces an array where it lies. Other ranks may pass an int32 tensor. */
  public void allReduce(int[] data, Reduction reduction) {
    ArrayCalls.INTS.allReduce(dispatcher, data, reduction);
  }

  /** Reduces an array where it lies. Other ranks may pass an int64 tensor. */
  public void allReduce(long[] data, Reduction reduction) {
    ArrayCalls.LONGS.allReduce(dispatcher, data, reduction);
  }

  /** Returns the reduction of every rank's value. */
  public float allReduce(float value, Reduction reduction) {
    return ArrayCalls.FLOATS.allReduce(dispatcher, new float[] {value}, reduction)[0];
  }

  /** Returns the reduction of every rank's value. */
  public double allReduce(double value, Reduction reduction) {
    return ArrayCalls.DOUBLES.allReduce(dispatcher, new double[] {value}, reduction)[0];
  }

  /** Returns the reduction of every rank's integer, in 64 bits. An average is truncated. */
  public long allReduce(long value, Reduction reduction) {
    return ArrayCalls.LONGS.allReduce(dispatcher, new long[] {value}, reduction)[0];
  }

  /**
   * Sums or averages over a {@linkplain Reduction#wire wire} with error feedback: what compression
   * loses in this call is added to the next, so that over many calls nothing is lost.
   *
   * @param residual float32 of {@code data}'s count, and zeros at first. The caller owns it and
   *     passes it again with the same buffer. Either all ranks pass one or none does. After a
   *     failure it is undefined.
   */
  public void allReduce(Tensor data, Reduction reduction, Tensor residual) {
    requireNonNull(data, "data");
    requireNonNull(reduction, "reduction");
    requireNonNull(residual, "residual");
    comm.run(Abi.NCAST_ALL_REDUCE, 0, data, data, reduction, residual, 0);
  }

  /** Does {@link #allReduce(Tensor, Reduction, Tensor)} on an array. */
  public void allReduce(float[] data, Reduction reduction, Tensor residual) {
    requireNonNull(reduction, "reduction");
    requireNonNull(residual, "residual");
    comm.allReduceArray(data, data.length, DataType.FLOAT32, reduction, residual);
  }

  /**
   * Replaces the root's {@code data} with the reduction of all ranks'. The others' is only read.
   */
  public void reduce(Tensor data, Reduction reduction, int root) {
    reduce(data, rank() == root ? data : null, reduction, root);
  }

  /**
   * Reduces all ranks' inputs into the root's output. The other ranks' outputs are not written, and
   * may be null if the root's has the input's type.
   */
  public void reduce(Tensor input, @Nullable Tensor output, Reduction reduction, int root) {
    dispatcher.reduce(Collective.REDUCE, input, output, reduction, root);
  }

  /**
   * Reduces all ranks' inputs, cuts the result into {@link #size} equal shares, and gives rank r
   * share r. In place, the output is that slice of the input.
   */
  public void reduceScatter(Tensor input, Tensor output, Reduction reduction) {
    dispatcher.reduce(
        Collective.REDUCE_SCATTER, input, requireNonNull(output, "output"), reduction, 0);
  }

  /**
   * Joins all ranks' inputs, in rank order, into every rank's output. In place, the input is this
   * rank's slice of the output.
   */
  public void allGather(Tensor input, Tensor output) {
    dispatcher.move(
        Collective.ALL_GATHER, requireNonNull(input, "input"), requireNonNull(output, "output"), 0);
  }

  /**
   * Does {@link #allGather(Tensor, Tensor)} on inputs of different counts.
   *
   * @param counts each rank's, as {@code allGather(input.count())} returns them
   */
  public void allGather(Tensor input, Tensor output, long[] counts) {
    requireNonNull(input, "input");
    requireNonNull(output, "output");
    requireOneForEachRank(counts);
    try (NativeValues values = new NativeValues()) {
      comm.run(Abi.NCAST_ALL_GATHER, 0, input, output, null, null, values.longs(counts));
    }
  }

  /** Returns every rank's value, in rank order. */
  public long[] allGather(long value) {
    try (Tensor all = Tensor.zeros(DataType.INT64, Device.CPU, size())) {
      Tensor mine = all.slice(rank(), rank() + 1L);
      mine.copyFrom(new long[] {value});
      allGather(mine, all);
      return all.toLongArray();
    }
  }

  /** Replaces {@code data} on every rank with the root's. */
  public void broadcast(Tensor data, int root) {
    broadcast(data, data, root);
  }

  /** Replaces an array on every rank with the root's. Other ranks may pass a float32 tensor. */
  public void broadcast(float[] data, int root) {
    ArrayCalls.FLOATS.broadcast(dispatcher, data, root);
  }

  /** Replaces an array on every rank with the root's. Other ranks may pass a float64 tensor. */
  public void broadcast(double[] data, int root) {
    ArrayCalls.DOUBLES.broadcast(dispatcher, data, root);
  }

  /** Replaces an array on every rank with the root's. Other ranks may pass an int32 tensor. */
  public void broadcast(int[] data, int root) {
    ArrayCalls.INTS.broadcast(dispatcher, data, root);
  }

  /** Replaces an array on every rank with the root's. Other ranks may pass an int64 tensor. */
  public void broadcast(long[] data, int root) {
    ArrayCalls.LONGS.broadcast(dispatcher, data, root);
  }

  /** Replaces an array on every rank with the root's. Other ranks may pass an int8 tensor. */
  public void broadcast(byte[] data, int root) {
    ArrayCalls.BYTES.broadcast(dispatcher, data, root);
  }

  /** Copies the root's input to every rank's output. The others' inputs may be null. */
  public void broadcast(@Nullable Tensor input, Tensor output, int root) {
    dispatcher.move(Collective.BROADCAST, input, requireNonNull(output, "output"), root);
  }

  /**
   * Joins all ranks' inputs, in rank order, into the root's output. The others' outputs may be
   * null. In place, the root's input is its slice of the output.
   */
  public void gather(Tensor input, @Nullable Tensor output, int root) {
    dispatcher.move(Collective.GATHER, requireNonNull(input, "input"), output, root);
  }

  /**
   * Cuts the root's input into {@link #size} equal shares, and gives rank r share r. The others'
   * inputs may be null. In place, the root's output is its slice of the input.
   */
  public void scatter(@Nullable Tensor input, Tensor output, int root) {
    dispatcher.move(Collective.SCATTER, input, requireNonNull(output, "output"), root);
  }

  /**
   * Makes share s of rank r's input share r of rank s's output. In place, they are the same tensor.
   */
  public void allToAll(Tensor input, Tensor output) {
    dispatcher.move(
        Collective.ALL_TO_ALL, requireNonNull(input, "input"), requireNonNull(output, "output"), 0);
  }

  /**
   * Does {@link #allToAll(Tensor, Tensor)} on shares of different counts, which lie one after
   * another in rank order. It does not work in place.
   *
   * @param inputCounts how many elements go to each rank
   * @param outputCounts how many come from each, as {@code allToAll(inputCounts)} returns them
   */
  public void allToAll(Tensor input, Tensor output, long[] inputCounts, long[] outputCounts) {
    requireNonNull(input, "input");
    requireNonNull(output, "output");
    requireOneForEachRank(inputCounts);
    requireOneForEachRank(outputCounts);
    comm.allToAll(input, output, inputCounts, outputCounts);
  }

  /** Gives value r to rank r, and returns what each rank gave this one. */
  public long[] allToAll(long[] values) {
    requireOneForEachRank(values);
    try (Tensor all = Tensor.zeros(DataType.INT64, Device.CPU, size())) {
      all.copyFrom(values);
      allToAll(all, all);
      return all.toLongArray();
    }
  }

  /** Returns once every rank has called it. */
  public void barrier() {
    comm.run(Abi.NCAST_BARRIER, 0, null, null, null, null, 0);
  }

  /**
   * Sends to a rank that calls {@link #receive} with the same count and type. It may wait for that
   * call, so two ranks that send to each other should use {@link #sendReceive}.
   */
  public void send(Tensor input, int destination) {
    comm.exchange(requireNonNull(input, "input"), destination, null, 0);
  }

  /** Receives what {@code source} sends next to this rank. */
  public void receive(Tensor output, int source) {
    comm.exchange(null, 0, requireNonNull(output, "output"), source);
  }

  /** Sends and receives at the same time, so that a ring of these cannot deadlock. */
  public void sendReceive(Tensor input, int destination, Tensor output, int source) {
    comm.exchange(
        requireNonNull(input, "input"), destination, requireNonNull(output, "output"), source);
  }

  /**
   * Returns a new communicator of the ranks that pass the same {@code color}, which is not
   * negative. They are ordered by {@code key}, and then by their rank here. Every rank must call
   * it. The new communicator has this one's settings, and is closed and fails on its own.
   */
  public Communicator split(int color, int key) {
    if (color < 0) {
      throw new IllegalArgumentException("the color is " + color + ", but cannot be negative");
    }
    return new Communicator(comm.split(color, key), dispatcher.choices, device, false);
  }

  /**
   * Closes this communicator, and returns one of the ranks that are left, in their old order and
   * with the same settings. Every live rank calls it, usually after a {@link CollectiveException}.
   * It waits for those that are slow, and needs no rendezvous.
   *
   * <pre>{@code
   * try {
   *   world.allReduce(gradient, Reduction.avg());
   * } catch (CollectiveException e) {
   *   world = world.shrink();
   * }
   * }</pre>
   *
   * <p>All survivors get the same ranks. One that dies meanwhile may be among them, and then fails
   * their next call. The survivors may differ on whether their last call finished, which {@link
   * #finishedCalls} tells.
   *
   * @throws CollectiveException if this rank may not carry on, because it is cut off from a
   *     majority of the ranks that may be alive; or if a live rank does not call within the timeout
   */
  public Communicator shrink() {
    NativeCommunicator survivors;
    try {
      survivors = comm.shrink();
    } finally {
      close();
    }
    return new Communicator(survivors, dispatcher.choices, device, true);
  }

  /**
   * Returns the number that each rank had before the latest {@link #shrink}. In a communicator that
   * does not come from one, those are the ranks themselves.
   */
  public int[] formerRanks() {
    return comm.formerRanks.clone();
  }

  /**
   * Returns how many collectives each rank had finished in the communicator that this one was
   * {@linkplain #shrink shrunk} from, or zeros. All ranks get the same array.
   *
   * <p>If its numbers are equal, every rank failed in the same call, and they can all repeat it.
   * Otherwise the ranks with the highest number have results that the others lack, and the others
   * have to copy those. Only the order of the numbers means anything, since a split, or a call by
   * an algorithm of your own, counts as several.
   */
  public long[] finishedCalls() {
    return comm.finishedCalls.clone();
  }

  /**
   * Ties this communicator to a GPU, and has an {@code ncclComm_t} of the same ranks carry its GPU
   * data. Every rank calls it, in place of {@link Builder#device} and before any call on GPU
   * tensors. If it returns, this communicator owns the {@code ncclComm_t}, and destroys it when it
   * closes or fails. A wrong address can crash the JVM.
   *
   * @throws IllegalStateException if this communicator is already on a GPU
   */
  public void adoptNcclAddress(long address, Device device) {
    if (address == 0) {
      throw new IllegalArgumentException("the ncclComm_t is null; call ncclCommInitRank first");
    }
    if (!device.isCuda()) {
      throw new IllegalArgumentException("NCCL works on a CUDA device, not on the cpu");
    }
    comm.openDevice(device, address);
  }

  /**
   * Starts {@link #allReduce(Tensor, Reduction)} as {@link #async} does. Leave {@code data} alone
   * until the future completes; it cannot be closed before then.
   */
  public CompletableFuture<@Nullable Void> allReduceAsync(Tensor data, Reduction reduction) {
    requireNonNull(reduction, "reduction");
    return comm.submitOn(data, () -> allReduce(data, reduction));
  }

  /** Starts {@link #allReduce(float[], Reduction)} as {@link #async} does. */
  public CompletableFuture<@Nullable Void> allReduceAsync(float[] data, Reduction reduction) {
    return ArrayCalls.FLOATS.allReduceAsync(dispatcher, data, reduction);
  }

  /** Starts {@link #allReduce(double[], Reduction)} as {@link #async} does. */
  public CompletableFuture<@Nullable Void> allReduceAsync(double[] data, Reduction reduction) {
    return ArrayCalls.DOUBLES.allReduceAsync(dispatcher, data, reduction);
  }

  /** Starts {@link #allReduce(int[], Reduction)} as {@link #async} does. */
  public CompletableFuture<@Nullable Void> allReduceAsync(int[] data, Reduction reduction) {
    return ArrayCalls.INTS.allReduceAsync(dispatcher, data, reduction);
  }

  /** Starts {@link #allReduce(long[], Reduction)} as {@link #async} does. */
  public CompletableFuture<@Nullable Void> allReduceAsync(long[] data, Reduction reduction) {
    return ArrayCalls.LONGS.allReduceAsync(dispatcher, data, reduction);
  }

  /**
   * Returns at once, and makes any calls on the communicator's own thread: {@code async(c ->
   * c.broadcast(weights, 0))}. They run after the calls made before, and before those made after.
   *
   * <p>Whatever they throw fails the future and aborts the communicator. Cancelling the future
   * stops nothing; {@link #abort} does. A dependent stage that is not {@code ...Async} may run on
   * the communicator's thread. It may make blocking calls or {@link #close}, which take their place
   * after the calls made so far. It must not wait for a later future, since futures complete in
   * order.
   */
  public CompletableFuture<@Nullable Void> async(Consumer<Communicator> calls) {
    requireNonNull(calls, "calls");
    return comm.submit(() -> calls.accept(this));
  }

  /** Fails the calls of every rank, those in progress too. It never waits. */
  public void abort() {
    abort("");
  }

  /** Does {@link #abort()}, and puts {@code reason} in every rank's exception. */
  public void abort(String reason) {
    comm.abort(requireNonNull(reason, "reason"));
  }

  /**
   * Lets asynchronous calls finish, aborts a call that another thread is blocked in, and frees the
   * communicator once its work on a GPU has ended. {@link #abort} ends that wait. Closing twice is
   * harmless.
   */
  @Override
  public void close() {
    comm.close();
  }

  @Override
  public String toString() {
    return "rank " + rank() + " of " + size();
  }

  private void requireOneForEachRank(long[] counts) {
    if (counts.length != size()) {
      throw new IllegalArgumentException(
          "there are " + counts.length + " counts for " + size() + " ranks");
    }
  }

  /** The settings of a communicator. Each one that is not set comes from the environment. */
  public static final class Builder {
    private final JoinOptions join;
    private AlgorithmChoices algorithms = AlgorithmChoices.fromEnvironment();
    private Device device = Device.CPU;

    private Builder(@Nullable String rendezvous) {
      join = new JoinOptions(rendezvous);
    }

    /** Says that this is rank {@code rank} of {@code size}, at a {@link Rendezvous}. */
    public Builder rank(int rank, int size) {
      if (join.rendezvous == null) {
        throw new IllegalStateException(
            "without a rendezvous the launcher gives the rank; use builder(rendezvous)");
      }
      if (rank < 0 || rank >= size) {
        throw new IllegalArgumentException("there is no rank " + rank + " in a world of " + size);
      }
      join.rank = rank;
      join.size = size;
      return this;
    }

    /**
     * Sets how long the join may take, and how long a call waits for a silent peer. The default is
     * {@code NARROWCAST_TIMEOUT}, or ten minutes.
     */
    public Builder timeout(Duration timeout) {
      if (timeout.isNegative() || timeout.isZero()) {
        throw new IllegalArgumentException("the timeout is " + timeout + ", but must be positive");
      }
      join.timeout = timeout;
      return this;
    }

    /** Sets the transport. {@link Transport#AUTO} leaves it to {@code NARROWCAST_TRANSPORT}. */
    public Builder transport(Transport transport) {
      join.transport = requireNonNull(transport, "transport");
      return this;
    }

    /**
     * Forces an algorithm on the collectives that have one of that name. The default is {@code
     * NARROWCAST_ALGORITHM}, or {@code auto}.
     */
    public Builder algorithm(String name) {
      algorithms = algorithms.forcing(name);
      return this;
    }

    /**
     * Adds an algorithm, for tensors on any device, which runs when it is forced or selected. It
     * takes the place of a built-in one of that name. Calls with a residual or with uneven counts
     * always use the built-in ones.
     */
    public Builder register(Collective collective, String name, Algorithm algorithm) {
      algorithms = algorithms.adding(collective, name, requireNonNull(algorithm, "algorithm"));
      return this;
    }

    /** Has {@code selector} choose the algorithm of each call on which none is forced. */
    public Builder selector(Selector selector) {
      algorithms = algorithms.selectedBy(requireNonNull(selector, "selector"));
      return this;
    }

    /**
     * Names this rank's GPU, so that {@link #open} allocates its scratch and connects it to the
     * others'. Either all ranks name one or none does. Otherwise the first call on GPU tensors does
     * this, and waits for every rank to make such a call. Tensors on the CPU work either way.
     */
    public Builder device(Device device) {
      this.device = requireNonNull(device, "device");
      return this;
    }

    /**
     * Sets where this rank listens for TCP. The default is {@code NARROWCAST_BIND}, or the address
     * that routes to the rendezvous.
     */
    public Builder bindHost(String host) {
      join.bindHost = host.strip();
      return this;
    }

    /**
     * Sets the name or address by which peers call this rank. The default is {@code
     * NARROWCAST_ADVERTISE}, or where it listens.
     */
    public Builder advertisedHost(String host) {
      join.advertisedHost = host.strip();
      return this;
    }

    /**
     * Makes ranks with different ids count as on different hosts: they share no memory, and
     * collectives send little between them. It is for containers, and for tests on one machine. The
     * default is {@code NARROWCAST_HOST_ID}. Equal ids do not make two machines one host.
     */
    public Builder hostId(String id) {
      join.hostId = id.strip();
      return this;
    }

    /**
     * Returns once every rank has joined.
     *
     * @throws CollectiveException if they do not within the timeout, or disagree on who is who
     */
    public Communicator open() {
      if (join.rendezvous != null && join.size == 0) {
        throw new IllegalStateException("call rank(rank, size) before open()");
      }
      NativeCommunicator comm = NativeCommunicator.open(join, algorithms.forcedNatively());
      algorithms.addTo(comm);
      return new Communicator(comm, algorithms, device, false);
    }
  }
}
