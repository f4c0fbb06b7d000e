package org.narrowcast.testing;

import java.math.BigInteger;
import org.jspecify.annotations.Nullable;
import org.narrowcast.Cast;
import org.narrowcast.DataType;
import org.narrowcast.Overflow;
import org.narrowcast.Quantization;

/** A matrix quantized by the definitions, in Java's own float arithmetic. */
public record QuantizationOracle(
    Codes codes, Codes scales, @Nullable Codes outerScale, Codes dequantized) {
  public static QuantizationOracle of(Quantization scheme, float[] values, int columns) {
    int rows = values.length / columns;
    int blockRows = (int) (scheme.blockRows() == 0 ? rows : scheme.blockRows());
    int blockColumns = (int) (scheme.blockColumns() == 0 ? columns : scheme.blockColumns());
    int across = (columns + blockColumns - 1) / blockColumns;
    int[] blockOf = new int[values.length];
    float[] amax = new float[(rows + blockRows - 1) / blockRows * across];
    for (int i = 0; i < values.length; i++) {
      blockOf[i] = i / columns / blockRows * across + i % columns / blockColumns;
      amax[blockOf[i]] = Math.max(amax[blockOf[i]], Math.abs(values[i]));
    }
    if (scheme.hasOuterScale()) {
      return nvfp4(values, blockOf, amax);
    }
    float[] scales = new float[amax.length];
    for (int block = 0; block < amax.length; block++) {
      scales[block] = scaleFor(scheme, amax[block]);
    }
    DataType type = scheme.codeType();
    Codes codes =
        Codes.generate(type, values.length, i -> codeFor(type, values[i], scales[blockOf[i]]));
    return new QuantizationOracle(
        codes,
        Codes.generate(scheme.scaleType(), scales.length, i -> storedScale(scheme, scales[i])),
        null,
        Codes.generate(
            DataType.FLOAT32,
            values.length,
            i -> bitsOf(floatOf(codes.valueAt(i)) * scales[blockOf[i]])));
  }

  private static QuantizationOracle nvfp4(float[] values, int[] blockOf, float[] amax) {
    float most = 0;
    for (float own : amax) {
      most = Math.max(most, own);
    }
    float outer = outerScaleFor(most);
    Codes stored =
        Codes.generate(
            DataType.FLOAT8_E4M3FN,
            amax.length,
            block -> {
              float ideal = amax[block] / (6 * outer);
              return nearestCode(DataType.FLOAT8_E4M3FN, ideal == 0 ? 1 : Math.max(ideal, 0x1p-9f));
            });
    float[] scales = new float[amax.length];
    for (int block = 0; block < amax.length; block++) {
      scales[block] = floatOf(stored.valueAt(block)) * outer;
    }
    DataType type = DataType.FLOAT4_E2M1FN;
    Codes codes =
        Codes.generate(type, values.length, i -> nearestCode(type, values[i] / scales[blockOf[i]]));
    return new QuantizationOracle(
        codes,
        stored,
        Codes.generate(DataType.FLOAT32, 1, i -> bitsOf(outer)),
        Codes.generate(
            DataType.FLOAT32,
            values.length,
            i -> bitsOf(floatOf(codes.valueAt(i)) * scales[blockOf[i]])));
  }

  private static float outerScaleFor(float amax) {
    if (amax == 0 || !Float.isFinite(amax)) {
      return amax == 0 ? 1 : Float.NaN;
    }
    float outer = Math.max(amax / (6 * 448), Float.MIN_NORMAL);
    while (Float.isInfinite(6 * (448 * outer))) {
      outer = Math.nextDown(outer);
    }
    return outer;
  }

  public static float floatOf(Real real) {
    return Math.abs(real.shadow()) == 1
        ? Float.intBitsToFloat(Oracle.encode(DataType.FLOAT32, real, Cast.DEFAULT, 0).intValue())
        : (float) real.shadow();
  }

  private static float scaleFor(Quantization scheme, float amax) {
    if (amax == 0 || !Float.isFinite(amax)) {
      return amax == 0 ? 1 : Float.NaN;
    }
    DataType type = scheme.codeType();
    float largest =
        type == DataType.INT8 ? 127 : floatOf(Oracle.decode(type, Oracle.largestCode(type)));
    if (scheme.scaleRule() == Quantization.ScaleRule.FLOAT32) {
      float scale = Math.min(Math.max(amax / largest, Float.MIN_VALUE), Float.MAX_VALUE);
      return Float.isFinite(scale * largest) ? scale : Math.nextDown(scale);
    }
    int exponent = Math.getExponent((double) amax) - Math.getExponent(largest);
    if (scheme.scaleRule() == Quantization.ScaleRule.E8M0_UP) {
      exponent = -127;
      while (Math.scalb((double) largest, exponent) < amax) {
        exponent++;
      }
    }
    return Math.scalb(1f, Math.max(exponent, -127));
  }

  private static BigInteger codeFor(DataType type, float value, float scale) {
    BigInteger code = nearestCode(type, value / scale);
    boolean overflows = Float.isInfinite(floatOf(Oracle.decode(type, code)) * scale);
    return overflows ? code.subtract(BigInteger.ONE) : code;
  }

  private static BigInteger nearestCode(DataType type, float scaled) {
    double value =
        type == DataType.INT8 ? Math.max(-127, Math.min(127, Math.rint(scaled))) : scaled;
    return Oracle.encode(type, Real.of(value), Cast.of(Overflow.SATURATE), 0);
  }

  private static BigInteger storedScale(Quantization scheme, float scale) {
    if (scheme.scaleType() == DataType.FLOAT32) {
      return bitsOf(scale);
    }
    return BigInteger.valueOf(Float.isNaN(scale) ? 255 : Math.getExponent((double) scale) + 127);
  }

  private static BigInteger bitsOf(float value) {
    return BigInteger.valueOf(Integer.toUnsignedLong(Float.floatToIntBits(value)));
  }
}
