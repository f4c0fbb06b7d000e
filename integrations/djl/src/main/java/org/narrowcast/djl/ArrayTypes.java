package org.narrowcast.djl;

import ai.djl.ndarray.NDArray;
import java.util.Map;
import org.narrowcast.DataType;

/** The types that DJL handles. It names more, but making an array of those can abort the JVM. */
final class ArrayTypes {
  private static final Map<DataType, ai.djl.ndarray.types.DataType> SHARED =
      Map.of(
          DataType.BOOL, ai.djl.ndarray.types.DataType.BOOLEAN,
          DataType.INT8, ai.djl.ndarray.types.DataType.INT8,
          DataType.UINT8, ai.djl.ndarray.types.DataType.UINT8,
          DataType.INT32, ai.djl.ndarray.types.DataType.INT32,
          DataType.INT64, ai.djl.ndarray.types.DataType.INT64,
          DataType.FLOAT16, ai.djl.ndarray.types.DataType.FLOAT16,
          DataType.FLOAT32, ai.djl.ndarray.types.DataType.FLOAT32,
          DataType.FLOAT64, ai.djl.ndarray.types.DataType.FLOAT64);

  private ArrayTypes() {}

  static DataType of(NDArray array) {
    var type = array.getDataType();
    for (var pair : SHARED.entrySet()) {
      if (pair.getValue() == type) {
        return pair.getKey();
      }
    }
    throw new UnsupportedOperationException(
        "an array of " + type + " cannot be a tensor; convert it with toType first");
  }

  /** Returns DJL's type that holds every value of {@code type}. */
  static ai.djl.ndarray.types.DataType holding(DataType type) {
    var same = SHARED.get(type);
    if (same != null) {
      return same;
    }
    if (type.kind() == DataType.Kind.REAL && type.bits() < Float.SIZE) {
      return ai.djl.ndarray.types.DataType.FLOAT32;
    }
    return switch (type) {
      case INT16, UINT16 -> ai.djl.ndarray.types.DataType.INT32;
      case UINT32 -> ai.djl.ndarray.types.DataType.INT64;
      default ->
          throw new UnsupportedOperationException(
              "no type of DJL's holds every " + type + "; cast the tensor first");
    };
  }
}
