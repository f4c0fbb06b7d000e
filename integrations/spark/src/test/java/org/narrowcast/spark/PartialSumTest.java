package org.narrowcast.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.narrowcast.Quantization;

class PartialSumTest {
  private static final int LENGTH = Pieces.CHUNK + 77;

  @Test
  void anyGroupingOfFloatsGivesTheTrueSumRoundedOnce() {
    Random random = new Random(1);
    List<float[]> totals = new ArrayList<>();
    for (int k = 0; k < 12; k++) {
      float[] total = new float[LENGTH];
      for (int i = 0; i < LENGTH; i++) {
        total[i] = (float) Math.scalb(random.nextGaussian(), random.nextInt(-i % 70 - 1, i % 50));
      }
      totals.add(total);
    }
    float[] expected = new float[LENGTH];
    for (int i = 0; i < LENGTH; i++) {
      BigDecimal sum = BigDecimal.ZERO;
      for (float[] total : totals) {
        sum = sum.add(new BigDecimal(total[i]));
      }
      expected[i] = Float.parseFloat(sum.toString());
    }

    for (int groups : new int[] {1, 2, 5, 12}) {
      Collections.shuffle(totals, random);
      assertThat(sum(new Pieces<>(new NumberArrays.Floats(), LENGTH, null), totals, groups))
          .isEqualTo(expected);
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 4})
  void overflowsOnTheWayAndValuesThatAreNotFiniteDoNotDependOnTheGrouping(int groups) {
    double most = Double.MAX_VALUE;
    double infinity = Double.POSITIVE_INFINITY;
    List<double[]> totals =
        List.of(
            new double[] {most, most, infinity, infinity, 1, -0.0, 1e300},
            new double[] {most, most, 1, 1, Double.NaN, -0.0, 1e-300},
            new double[] {-most, 0, most, -infinity, 1, -0.0, -1e300},
            new double[] {-most / 2, 0, most, 1, 1, -0.0, 0});

    double[] sum = sum(new Pieces<>(new NumberArrays.Doubles(), 7, null), totals, groups);

    assertThat(sum)
        .isEqualTo(new double[] {most / 2, infinity, infinity, Double.NaN, Double.NaN, 0, 1e-300});
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 3, 9})
  void aWireRoundsEachTotalOnceAndNothingElse(int groups) {
    // In bfloat16, 257 ties to 256, and 2^-20 would vanish in any narrow sum.
    List<float[]> totals = new ArrayList<>(Collections.nCopies(8, new float[] {257, 0x1p-20f, 0}));
    totals.add(new float[] {1, 1, Float.MAX_VALUE});
    var pieces = new Pieces<>(new NumberArrays.Floats(), 3, Quantization.parse("bf16"));

    assertThat(sum(pieces, totals, groups))
        .containsExactly(2049, 1 + 0x1p-17f, Float.POSITIVE_INFINITY);
  }

  @Test
  void aWireSavesBytesAndHidesNoOverflow() {
    var scaled = new Pieces<>(new NumberArrays.Doubles(), 1280, Quantization.parse("int8/128"));
    PartialSum<double[]> two = new PartialSum<>(scaled);
    two.adder().addTotal(new double[1280]);
    two.adder().addTotal(new double[1280]);
    assertThat(Arrays.stream(two.sizesOf(0)).sum()).isLessThan(2700);

    var unscaled = new Pieces<>(new NumberArrays.Floats(), 1, Quantization.parse("e4m3fn"));
    assertThat(sum(unscaled, List.of(new float[] {500}), 1)[0]).isNaN();
    assertThatIllegalArgumentException()
        .isThrownBy(() -> new Pieces<>(new NumberArrays.Floats(), 1, Quantization.parse("e2m1fn")))
        .withMessageContaining("would hide an overflow");
  }

  /** Deals the totals to groups, of which all but the first pass through one more sum. */
  private static <A> A sum(Pieces<A> pieces, List<A> totals, int groups) {
    List<PartialSum<A>> sums =
        Stream.generate(() -> new PartialSum<>(pieces)).limit(groups).toList();
    for (int k = 0; k < totals.size(); k++) {
      sums.get(k % groups).adder().addTotal(totals.get(k));
    }
    PartialSum<A> merged = new PartialSum<>(pieces);
    for (PartialSum<A> sum : sums.subList(1, groups)) {
      sum.piecesOf(0, pieces.chunks()).forEach(merged.adder()::addPiece);
    }
    try (SumResult<A> result = new SumResult<>(pieces, sums.get(0))) {
      for (int chunk = 0; chunk < pieces.chunks(); chunk++) {
        result.finish(
            chunk, merged.piecesOf(chunk, chunk + 1).stream().map(Pieces::littleEndian).toList());
      }
      return result.array;
    }
  }
}
