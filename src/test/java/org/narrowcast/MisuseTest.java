package org.narrowcast;

import static org.assertj.core.api.Assertions.assertThat;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.narrowcast.collective.CollectiveException;
import org.narrowcast.collective.Communicator;
import org.narrowcast.testing.Types;

/**
 * Calls public methods, found by reflection, in random sequences with random arguments, while
 * another thread closes their tensors. Only the documented exceptions may come of it.
 */
class MisuseTest {
  private static final int SEQUENCES = 100_000;
  private static final long[] NUMBERS = {
    0, 0, 1, 1, 2, 2, 3, 4, 4, 6, 8, 64, -1, Long.MAX_VALUE, Long.MIN_VALUE
  };
  private static final List<Class<?>> DOCUMENTED =
      List.of(
          IllegalArgumentException.class,
          IllegalStateException.class,
          UnsupportedOperationException.class,
          CollectiveException.class);

  private final Random random = new Random(1);
  private final List<Tensor> tensors = new ArrayList<>();
  private final AtomicReference<Tensor> victim = new AtomicReference<>();
  private Communicator world = Communicator.fromEnvironment();

  private final Map<Class<?>, Supplier<Object>> makers =
      Map.ofEntries(
          Map.entry(Tensor.class, this::tensor),
          Map.entry(QuantizedTensor.class, this::quantized),
          Map.entry(Communicator.class, () -> world),
          Map.entry(Device.class, () -> random.nextInt(20) == 0 ? Device.cuda(99) : Device.CPU),
          Map.entry(DataType.class, this::type),
          Map.entry(Cast.class, () -> Types.randomCast(DataType.FLOAT8_E5M2, random)),
          Map.entry(Reduction.class, this::reduction),
          Map.entry(Quantization.class, this::scheme),
          Map.entry(String.class, () -> pick("", "e4m3/2", "fp8", "/", "\0", "int8/99999999999")),
          Map.entry(
              ByteBuffer.class,
              () -> ByteBuffer.allocateDirect(random.nextInt(9)).asReadOnlyBuffer()),
          Map.entry(boolean.class, random::nextBoolean),
          Map.entry(int.class, () -> (int) number()),
          Map.entry(long.class, this::number),
          Map.entry(
              double.class,
              () -> pick(0.0, 1.0, -3.5, 1e308, Double.NaN, Double.NEGATIVE_INFINITY)),
          Map.entry(
              long[].class,
              () ->
                  Stream.generate(this::number)
                      .limit(random.nextInt(3))
                      .mapToLong(it -> it)
                      .toArray()),
          Map.entry(float[].class, () -> new float[random.nextInt(5)]),
          Map.entry(double[].class, () -> new double[random.nextInt(5)]),
          Map.entry(byte[].class, () -> new byte[random.nextInt(9)]),
          Map.entry(
              BigDecimal[].class,
              () -> new BigDecimal[] {BigDecimal.TEN, new BigDecimal("-1e99999")}));

  @Test
  void randomCallsThrowOnlyWhatIsDocumented() throws Exception {
    List<Method> methods = publicMethods();
    Set<Method> succeeded = new HashSet<>();
    AtomicBoolean running = new AtomicBoolean(true);
    CompletableFuture<Void> closer =
        CompletableFuture.runAsync(
            () -> {
              while (running.get()) {
                closeIfIdle(victim.getAndSet(null));
                LockSupport.parkNanos(100_000);
              }
            });
    try {
      for (int sequence = 0; sequence < SEQUENCES; sequence++) {
        for (int step = 0; step < 3; step++) {
          Method method = Types.pick(methods, random);
          if (call(method)) {
            succeeded.add(method);
          }
        }
        tensors.forEach(MisuseTest::closeIfIdle);
        tensors.clear();
      }
    } finally {
      running.set(false);
      closer.join();
      world.close();
    }
    assertThat(succeeded.size())
        .as("methods that got past their checks")
        .isGreaterThan(methods.size() * 9 / 10);
  }

  private List<Method> publicMethods() {
    return Stream.of(
            Tensor.class,
            Tensors.class,
            QuantizedTensor.class,
            Quantization.class,
            Reduction.class,
            DataType.class,
            Communicator.class)
        .flatMap(type -> Arrays.stream(type.getDeclaredMethods()))
        .filter(
            method ->
                Modifier.isPublic(method.getModifiers())
                    && method.getReturnType() != Communicator.class)
        .filter(method -> method.getReturnType() != CompletableFuture.class)
        .filter(
            method ->
                Arrays.stream(method.getParameterTypes())
                    .allMatch(it -> makers.containsKey(it) || it.isEnum() || it == List.class))
        .sorted(Comparator.comparing(Method::toString))
        .toList();
  }

  private boolean call(Method method) throws IllegalAccessException {
    Object target =
        Modifier.isStatic(method.getModifiers()) ? null : make(method.getDeclaringClass(), method);
    Object[] arguments =
        Arrays.stream(method.getParameterTypes()).map(type -> make(type, method)).toArray();
    boolean passesNull =
        arguments.length > 0
            && !method.getParameterTypes()[0].isPrimitive()
            && random.nextInt(50) == 0;
    if (passesNull) {
      arguments[0] = null;
    }
    if (random.nextInt(100) == 0) {
      Thread.currentThread().interrupt();
    }
    try {
      Object result = method.invoke(target, arguments);
      if (result instanceof Tensor tensor) {
        tensors.add(tensor);
      } else if (result instanceof QuantizedTensor quantized) {
        tensors.addAll(List.of(quantized.codes(), quantized.scales()));
      }
      return true;
    } catch (InvocationTargetException e) {
      Throwable thrown = e.getCause();
      boolean documented =
          DOCUMENTED.contains(thrown.getClass())
              || (passesNull && thrown instanceof NullPointerException)
              || (method.getName().equals("toBigDecimalArray")
                  && thrown instanceof ArithmeticException);
      if (!documented || (!passesNull && thrown.getMessage() == null)) {
        throw new AssertionError(
            method + " on " + target + " with " + Arrays.deepToString(arguments), thrown);
      }
      return false;
    } finally {
      Thread.interrupted();
      // Reopened only now and then, so that calls meet closed and aborted communicators too.
      if (random.nextInt(100) == 0) {
        world.close();
        world = Communicator.fromEnvironment();
      }
    }
  }

  private Object make(Class<?> type, Method method) {
    if (type == List.class) {
      Supplier<Object> maker =
          makers.get(method.getName().contains("Quantized") ? QuantizedTensor.class : Tensor.class);
      return IntStream.range(0, random.nextInt(3)).mapToObj(i -> maker.get()).toList();
    }
    return makers.containsKey(type) ? makers.get(type).get() : pick(type.getEnumConstants());
  }

  private Tensor tensor() {
    if (tensors.isEmpty() || random.nextBoolean()) {
      Tensor fresh =
          Tensor.zeros(
              type(),
              Device.CPU,
              pick(
                  new long[] {4},
                  new long[] {2, 2},
                  new long[] {0},
                  new long[] {},
                  new long[] {70}));
      byte[] bits = new byte[(int) fresh.byteSize()];
      random.nextBytes(bits);
      // Any code of the widest floats would take milliseconds to write as a decimal.
      fresh.copyFrom(fresh.type().part().bits() > 64 ? new byte[bits.length] : bits);
      tensors.add(fresh);
    }
    Tensor chosen = Types.pick(tensors, random);
    if (random.nextInt(20) == 0) {
      victim.set(chosen);
    }
    return chosen;
  }

  private QuantizedTensor quantized() {
    QuantizedTensor fresh =
        QuantizedTensor.zeros(
            scheme(), Device.CPU, pick(new long[] {4}, new long[] {2, 2}, new long[] {0, 3}));
    tensors.addAll(List.of(fresh.codes(), fresh.scales()));
    return fresh;
  }

  private DataType type() {
    return random.nextBoolean() ? DataType.FLOAT32 : pick(DataType.values());
  }

  private Quantization scheme() {
    return Quantization.parse(
        pick("int8/3", "e4m3fn/tensor", "e5m2/2x2", "mxfp4", "mxfp6-e2m3", "nvfp4", "bf16"));
  }

  private Reduction reduction() {
    Reduction plain =
        random.nextBoolean() ? Reduction.sum() : Reduction.of(pick(Reduction.Operator.values()));
    return pick(
        plain,
        plain,
        plain.wide(),
        plain.exact(),
        plain.accumulateIn(type()),
        plain.wire(scheme()));
  }

  private long number() {
    return NUMBERS[random.nextInt(NUMBERS.length)];
  }

  @SafeVarargs
  private <T> T pick(T... choices) {
    return choices[random.nextInt(choices.length)];
  }

  private static void closeIfIdle(Tensor tensor) {
    try {
      if (tensor != null) {
        tensor.close();
      }
    } catch (IllegalStateException inUse) {
      assertThat(inUse).hasMessageContaining("still open");
    }
  }
}
