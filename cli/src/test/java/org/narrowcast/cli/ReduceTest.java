package org.narrowcast.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.narrowcast.cli.Checkpoint.listing;
import static org.narrowcast.cli.Checkpoint.numbers;
import static org.narrowcast.cli.Checkpoint.values;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.narrowcast.Tensor;
import org.narrowcast.cli.options.Names;
import org.narrowcast.io.Npy;

class ReduceTest {
  @TempDir Path folder;
  private Path out;

  @BeforeEach
  void nameOutput() {
    out = folder.resolve("out.safetensors");
  }

  private Path input(int number) {
    return folder.resolve("in " + number + ".safetensors");
  }

  /** One file for each number, each with one tensor of one value. */
  private List<Path> inputs(String type, String numbers) throws IOException {
    List<Path> paths = new ArrayList<>();
    for (String number : numbers.split(" ", -1)) {
      paths.add(
          new Checkpoint()
              .with("x", type, numbers(Double.parseDouble(number)))
              .save(input(paths.size())));
    }
    return paths;
  }

  @ParameterizedTest
  @CsvSource({
    "bfloat16, 256 1 1, --op sum, 258",
    "bfloat16, 256 1 1, --accumulate auto, 256",
    "bfloat16, 256 1, --to float32, 257",
    "bfloat16, 256 3, --rounding toward-zero, 258",
    "float32, 1e8 1 -1e8 1, --op sum, 2",
    "float32, 1e8 1 -1e8 1, --accumulate wide, 1",
    "int8, 100 100, --to int64, 200",
    "int32, 1 2, --op avg --to float32, 1.5",
    "float16, 65504 65504 65504, --op avg, 65504",
    "float128, 1 2 4, --op prod, 8",
    "int32, 7 8, --op avg, 7",
    "uint8, 6 3, --op bxor, 5",
    "bool, 1 0, --op logical-or, 1"
  })
  void foldsAsAsked(String type, String numbers, String options, double expected)
      throws IOException {
    Run.of("reduce", inputs(type, numbers), "--out", out, List.of(options.split(" "))).succeeds();
    assertThat(values(out, "x")).containsExactly(expected);
  }

  @Test
  void everyOperatorAndAccumulatorInTheHelpWorks() throws IOException {
    List<Path> ones = inputs("int8", "1 1 1");
    for (String operator : new Names.Operators()) {
      Run.of("reduce", ones, "--out", out, "--op", operator).succeeds();
      assertThat(values(out, "x")).as(operator).containsExactly(operator.equals("sum") ? 3 : 1);
    }
    for (String accumulator : new Names.Accumulators()) {
      Run.of("reduce", ones, "--out", out, "--accumulate", accumulator).succeeds();
      assertThat(values(out, "x")).as(accumulator).containsExactly(3);
    }
  }

  @Test
  void saysWhenTheResultIsClippedOrFlushed() throws IOException {
    assertThat(Run.of("reduce", inputs("e4m3fn", "448 448"), "--out", out).succeeds())
        .contains("1 clipped");
    assertThat(
            Run.of("reduce", inputs("e4m3fn", "0.002 0 0"), "--out", out, "--op", "avg").succeeds())
        .contains("1 flushed");
  }

  @ParameterizedTest
  @CsvSource({
    "int8, 100 27, --op sum, 0, 0",
    "int8, 100 100, --op sum, 1, 1",
    "int8, 100 100 -100, --op sum, 0, 0",
    "int8, 127 127 127 2, --op sum, 1, 1",
    "int8, 100 100, --accumulate exact, 1, 0",
    "int8, 100 100, --to int64, 0, 0",
    "int8, 100 100, --to int64 --accumulate wide, 0, 1",
    "uint8, 16 16, --op prod, 1, 1",
    "uint8, 16 16, --op prod --to int64, 0, 1",
    "int64, 0x1p62 0x1p62 -1, --op sum, 0, 0",
    "int64, 0x1p62 0x1p62, --op sum, 1, 1",
    "int64, 0x1p62 0x1p62, --accumulate exact, 1, 0",
    "int64, -0x1p62 -0x1p62, --op sum, 0, 0",
    "int64, -0x1p62 -0x1p62 -1, --op sum, 1, 1",
    "int64, 0x1p32 0x1p32, --op prod, 1, 1",
    "uint64, 0x1p63 0x1p63, --op sum, 1, 1"
  })
  void countsIntegersThatWrapOrSaturate(
      String type, String numbers, String options, int clipped, int wrapped) throws IOException {
    String report =
        Run.of("reduce", inputs(type, numbers), "--out", out, List.of(options.split(" ")))
            .succeeds();
    assertThat(report).contains(clipped + " clipped");
    assertThat(report.contains("1 integer overflowed and wrapped")).isEqualTo(wrapped == 1);
  }

  @Test
  void averagesCheckpointsOverOneOfThem() throws IOException {
    new Checkpoint()
        .with("w", "int8", numbers(127, 1), 1, 2)
        .with("w_scale", "float32", numbers(2))
        .with("n", "int64", numbers(4))
        .save(input(0));
    new Checkpoint()
        .with("n", "int64", numbers(8))
        .with("w", "int8", numbers(127, -1), 1, 2)
        .with("w_scale", "float32", numbers(6))
        .save(input(1));
    Run.of(
            "reduce",
            input(0),
            input(1),
            "--out",
            input(0),
            "--op",
            "avg",
            "--accumulate",
            "float32")
        .succeeds();
    assertThat(values(input(0), "w")).containsExactly(127, 0);
    assertThat(values(input(0), "w_scale")).containsExactly(4);
    assertThat(values(input(0), "n")).containsExactly(6);
  }

  @Test
  void arraysAreMatchedWhateverTheirFilesAreCalled() throws IOException {
    try (Tensor pair = Tensor.of(1f, 2f)) {
      Npy.write(folder.resolve("a.npy"), pair);
      Npy.write(folder.resolve("b.npy"), pair);
    }
    Run.of("reduce", folder.resolve("a.npy"), folder.resolve("b.npy"), "--out", out).succeeds();
    assertThat(values(out, "a")).containsExactly(2, 4);
  }

  @Test
  void namesTheTensorAndTheFileThatDiffer() throws IOException {
    new Checkpoint().with("x", "float32", numbers(1, 2)).save(input(0));
    new Checkpoint().with("x", "float32", numbers(1, 2), 1, 2).save(input(1));
    new Checkpoint().with("x", "float16", numbers(1, 2)).save(input(2));
    new Checkpoint()
        .with("x", "float32", numbers(1, 2))
        .with("y", "bool", numbers(1))
        .save(input(3));
    Run.of("reduce", input(0), input(1), "--out", out)
        .fails(1, input(1) + ": tensor 'x' is float32 [1, 2]");
    Run.of("reduce", input(0), input(2), "--out", out)
        .fails(1, input(2) + ": tensor 'x' is float16");
    Run.of("reduce", input(0), input(3), "--out", out).fails(1, input(0) + ": lacks tensor 'y'");
    Run.of("reduce", input(3), input(0), "--out", out).fails(1, input(0) + ": lacks tensor 'y'");
    Run.of("reduce", input(3), input(3), "--out", out).fails(1, "'y'", "logical");
    Run.of("reduce", input(0), "--out", out, "--accumulate", "fp16").fails(1, "'x'", "float64");
    Run.of("reduce", input(0), "--out", out, "--except", "*").fails(1, "nothing to reduce");
    assertThat(out).doesNotExist();
    Run.of("reduce", input(3), input(0), "--out", out, "--except", "y").succeeds();
    assertThat(listing(out)).isEqualTo("['x' (float32 [2])]");
  }
}
