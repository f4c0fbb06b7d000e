package org.narrowcast.io;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.Quantization;

/**
 * A scaled tensor in a file: its codes and its scales. Narrowcast writes the scales of {@code X} as
 * {@code X_scale}, or {@code X_scale_inv} for tiles. Despite that name, a value is always its code
 * times its scale. An outer scale is {@code X_scale_2}. Immutable.
 */
public final class ScaledEntry {
  /** Follows the recorded scheme where tiles start again in each matrix of a stack. */
  private static final String PER_MATRIX = " per matrix";

  /** Follows the name of the scales in that of their outer scale. */
  static final String OUTER = "_2";

  private final Quantization scheme;
  private final TensorEntry codes;
  private final TensorEntry scales;
  private final Tiling tiling;

  ScaledEntry(Quantization scheme, TensorEntry codes, TensorEntry scales, Tiling tiling) {
    this.scheme = scheme;
    this.codes = codes;
    this.scales = scales;
    this.tiling = tiling;
  }

  /**
   * Describes a {@link org.narrowcast.QuantizedTensor} to be written: give a writer all its {@link
   * #entries}.
   *
   * @throws IllegalArgumentException if the scheme has no scales
   */
  public static ScaledEntry of(String name, Quantization scheme, long... shape) {
    return of(name, scheme, shape, Tiling.across(shape, scheme.blockRows(), scheme.blockColumns()));
  }

  /**
   * Does {@link #of}, but keeps tiles within one matrix where the shape is a stack of them, as of
   * experts. Quantize each of the {@link #slices} on its own, and write one after another.
   */
  public static ScaledEntry ofStack(String name, Quantization scheme, long... shape) {
    // The last two dimensions of a convolution's four are a kernel, too small to be given a tile.
    boolean isStack =
        shape.length == 3 || (shape.length > 3 && shape[shape.length - 2] >= scheme.blockRows());
    return isStack
        ? of(name, scheme, shape, Tiling.within(shape, scheme.blockRows(), scheme.blockColumns()))
        : of(name, scheme, shape);
  }

  private static ScaledEntry of(String name, Quantization scheme, long[] shape, Tiling tiling) {
    if (!scheme.isScaled()) {
      throw new IllegalArgumentException(scheme + " has no scales");
    }
    Convention convention = scheme.blockRows() > 1 ? Convention.TILES : Convention.USUAL;
    long[] grid = scheme.scaleShape(shape);
    boolean perMatrix = tiling.matrices() != 1;
    int rows = shape.length - 2;
    if (scheme.blockRows() > 1
        && rows > 0
        && (perMatrix || shape[rows] % scheme.blockRows() == 0)) {
      grid = Tiling.grid(shape, scheme.blockRows(), scheme.blockColumns());
    }
    return new ScaledEntry(
        scheme,
        TensorEntry.of(name, scheme.codeType(), shape)
            .withScheme(scheme + (perMatrix ? PER_MATRIX : "")),
        TensorEntry.of(name + convention.scales(), scheme.scaleType(), grid),
        tiling);
  }

  /** Keeps the names of a tensor's codes and scales, unless they go with a marker or a packing. */
  static ScaledEntry like(
      LogicalTensor.Decoded tensor, Quantization scheme, List<TensorEntry> stored) {
    ScaledEntry usual = ofStack(tensor.name(), scheme, tensor.encoding().shape());
    Convention convention = tensor.convention();
    if (convention.equals(Convention.PACKED)) {
      return usual.asCompressedTensors(scheme.scaleType());
    }
    if (convention.equals(Convention.SCALED_FP8) || !stored.get(0).equals(usual.codes)) {
      return usual;
    }
    TensorEntry scales = stored.get(1);
    boolean sameGrid = usual.slices() == 1 && scales.count() == usual.scales.count();
    long[] grid = (sameGrid ? scales : usual.scales).shape();
    return usual.with(usual.codes, TensorEntry.of(scales.name(), scheme.scaleType(), grid));
  }

  /** Takes the names, types and shapes that compressed-tensors gives to a module's weight. */
  ScaledEntry asCompressedTensors(DataType floatScales) {
    DataType scaleType =
        switch (scheme.scaleType()) {
          case FLOAT32 -> floatScales;
          case FLOAT8_E8M0FNU -> DataType.UINT8;
          default -> scheme.scaleType();
        };
    TensorEntry newScales =
        TensorEntry.of(
            codes.name() + Convention.USUAL.scales(),
            scaleType,
            scheme.blockRows() == 0 ? new long[] {1} : scales.shape());
    if (scheme.codeType() != DataType.FLOAT4_E2M1FN) {
      return with(codes, newScales);
    }
    long[] bytes = codes.shape();
    bytes[bytes.length - 1] /= 2;
    String name = Convention.PACKED.codesName(codes.name());
    return with(TensorEntry.of(name, DataType.UINT8, bytes).withScheme(codes.scheme()), newScales);
  }

  private ScaledEntry with(TensorEntry newCodes, TensorEntry newScales) {
    return new ScaledEntry(scheme, newCodes, newScales, tiling);
  }

  /** Returns null for what no release has written. */
  static @Nullable Quantization recordedScheme(String record) {
    try {
      Quantization scheme = Quantization.parse(record.replace(PER_MATRIX, ""));
      return scheme.isScaled() ? scheme : null;
    } catch (IllegalArgumentException | UnsupportedOperationException noSuchScheme) {
      return null;
    }
  }

  static Tiling recordedTiling(String record, Quantization scheme, long[] shape) {
    return record.endsWith(PER_MATRIX)
        ? Tiling.within(shape, scheme.blockRows(), scheme.blockColumns())
        : Tiling.across(shape, scheme.blockRows(), scheme.blockColumns());
  }

  /**
   * Returns {@code X} if {@code name} is {@code X_scale}, {@code X_scale_inv} or {@code X_scale_2}.
   */
  public static Optional<String> codesNameFor(String name) {
    return Stream.of(
            Convention.USUAL.scales(), Convention.TILES.scales(), Convention.USUAL.scales() + OUTER)
        .filter(name::endsWith)
        .map(suffix -> name.substring(0, name.length() - suffix.length()))
        .findAny();
  }

  /**
   * Returns the entries that a reader of a file of {@code entries} would take for scales, zero
   * points or markers, each with the name of its codes.
   */
  public static Map<String, String> ownersAmong(List<TensorEntry> entries) {
    return Companions.owners(entries);
  }

  /** Returns the scheme: the one that the file or its config states, or that the shapes show. */
  public Quantization scheme() {
    return scheme;
  }

  /** Returns the codes. */
  public TensorEntry codes() {
    return codes;
  }

  /** Returns the scales as they are stored. */
  public TensorEntry scales() {
    return scales;
  }

  /** Returns the one float32 over all the scales, if the scheme has an outer scale. */
  public Optional<TensorEntry> outerScale() {
    if (!scheme.hasOuterScale()) {
      return Optional.empty();
    }
    return Optional.of(
        storesOuterReciprocal()
            ? TensorEntry.of(
                Convention.PACKED.stem(codes.name()) + Layouts.GLOBAL_SCALE, DataType.FLOAT32, 1)
            : TensorEntry.of(scales.name() + OUTER, DataType.FLOAT32));
  }

  /** Returns whether the {@link #outerScale} entry holds 1 over it, as compressed-tensors' does. */
  public boolean storesOuterReciprocal() {
    return scheme.hasOuterScale() && Match.is(codes, DataType.UINT8);
  }

  /** Returns the codes, the scales and any outer scale. */
  public List<TensorEntry> entries() {
    return Stream.concat(Stream.of(codes, scales), outerScale().stream()).toList();
  }

  /**
   * Returns how many equal runs of rows are quantized apart: 1, unless {@link #ofStack} made it.
   */
  public long slices() {
    return Math.max(1, tiling.matrices());
  }

  @Override
  public String toString() {
    return codes + " as " + scheme;
  }
}
