package org.narrowcast.cli.bench;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Quantization;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.cli.launch.ThreadRanks;
import org.narrowcast.cli.options.Names;
import org.narrowcast.collective.Communicator;

class BenchTrialTest {
  @Test
  void theOracleAgreesOnEveryCollectiveTypeOperatorAndWire() {
    onThreeRanks(
        world -> {
          for (DataType type : DataType.values()) {
            for (BenchCollective collective : BenchCollective.values()) {
              if (!collective.reduces() || Reduction.sum().supports(type, Device.CPU)) {
                assertRight(world, collective, type, Reduction.sum());
              }
            }
            for (Reduction.Operator operator : Reduction.Operator.values()) {
              Reduction auto = Reduction.of(operator);
              for (Reduction reduction : List.of(auto, auto.wide(), auto.exact())) {
                if (reduction.supports(type, Device.CPU)) {
                  assertRight(world, BenchCollective.ALLREDUCE, type, reduction);
                }
              }
            }
          }
          for (String wire : new Names.Wires()) {
            for (Reduction plain : List.of(Reduction.avg(), Reduction.prod(), Reduction.max())) {
              Reduction reduction = plain.wire(Quantization.parse(wire));
              assertRight(world, BenchCollective.REDUCESCATTER, DataType.FLOAT32, reduction);
            }
          }
        });
  }

  @Test
  void wrongValuesAreCounted() {
    try (Tensor actual = Tensor.of(2f, 1f, 2.5f, Float.NaN)) {
      assertThat(BenchTrial.countWrong(actual, new double[] {1, 2}, 1, 0)).isEqualTo(2);
      assertThat(BenchTrial.countWrong(actual, new double[] {1, 2}, 1, 0.5)).isEqualTo(1);
    }
  }

  private static void assertRight(
      Communicator world, BenchCollective collective, DataType type, Reduction reduction) {
    BenchTrial trial = new BenchTrial(world, collective, type, reduction, 1, null);
    long bytes = collective == BenchCollective.BARRIER ? 0 : type.byteSize(1812);
    BenchTrial.Result result = trial.run(bytes, 0, 1, true);
    assertThat(result.bytes()).isEqualTo(bytes);
    assertThat(result.wrong()).as("%s of %s, %s", collective, type, reduction).isZero();
  }

  private static void onThreeRanks(Consumer<Communicator> body) {
    ThreadRanks.run(
        3,
        builder -> {
          try (Communicator world = builder.timeout(Duration.ofMinutes(1)).open()) {
            body.accept(world);
          }
        });
  }
}
