package org.narrowcast.io;

import java.util.List;
import java.util.Optional;
import org.narrowcast.DataType;
import org.narrowcast.Quantization;

/**
 * A scaled tensor in a file: its codes {@code X}, and beside them {@code X_scale}, or {@code
 * X_scale_inv} for tiles. Despite that name, a value is always its code times its scale. Immutable.
 */
public final class ScaledEntry {
  static final String SCALE = "_scale";
  static final String TILE_SCALE = "_scale_inv";
  static final List<String> SUFFIXES = List.of(SCALE, TILE_SCALE);

  private final Quantization scheme;
  private final TensorEntry codes;
  private final TensorEntry scales;

  ScaledEntry(Quantization scheme, TensorEntry codes, TensorEntry scales) {
    this.scheme = scheme;
    this.codes = codes;
    this.scales = scales;
  }

  /**
   * Describes a scaled tensor to be written: give a writer both {@link #codes} and {@link #scales}.
   *
   * @throws IllegalArgumentException if the scheme has no scales
   */
  public static ScaledEntry of(String name, Quantization scheme, long... shape) {
    if (!scheme.isScaled()) {
      throw new IllegalArgumentException(scheme + " has no scales");
    }
    String suffix = scheme.blockRows() > 1 ? TILE_SCALE : SCALE;
    return new ScaledEntry(
        scheme,
        TensorEntry.of(name, scheme.codeType(), shape).withScheme(scheme.toString()),
        TensorEntry.of(name + suffix, scheme.scaleType(), scaleShape(scheme, shape)));
  }

  /** Where tiles divide a stack of matrices, as of experts, each matrix has its own grid. */
  private static long[] scaleShape(Quantization scheme, long[] shape) {
    long[] grid = scheme.scaleShape(shape);
    int rows = shape.length - 2;
    if (scheme.blockRows() <= 1 || rows < 1 || shape[rows] % scheme.blockRows() != 0) {
      return grid;
    }
    long[] stacked = shape.clone();
    stacked[rows] /= scheme.blockRows();
    stacked[rows + 1] = grid[1];
    return stacked;
  }

  /** Returns {@code X} if {@code name} is {@code X_scale} or {@code X_scale_inv}. */
  public static Optional<String> codesNameFor(String name) {
    return SUFFIXES.stream()
        .filter(name::endsWith)
        .map(suffix -> name.substring(0, name.length() - suffix.length()))
        .findAny();
  }

  /** Returns the scheme: the one that the file records, or else the one that the shapes show. */
  public Quantization scheme() {
    return scheme;
  }

  /** Returns the codes, which have the tensor's own name and shape. */
  public TensorEntry codes() {
    return codes;
  }

  /** Returns the scales as they are stored. */
  public TensorEntry scales() {
    return scales;
  }

  /** Writers that predate safetensors' F8_E8M0 store MX scales as U8. */
  DataType storedScaleType() {
    DataType type = scales.type().orElseThrow();
    return type == DataType.UINT8 ? DataType.FLOAT8_E8M0FNU : type;
  }

  @Override
  public String toString() {
    return codes + " as " + scheme;
  }
}
