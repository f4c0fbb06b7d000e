package org.narrowcast.djl;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.Shape;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Tensor;

class DjlTensorsTest {
  @AutoClose private final NDManager manager = NDManager.newBaseManager();

  @ParameterizedTest
  @CsvSource({
    "bool, BOOLEAN",
    "int8, INT8",
    "uint8, UINT8",
    "int16, INT32",
    "uint16, INT32",
    "int32, INT32",
    "uint32, INT64",
    "int64, INT64",
    "float16, FLOAT16",
    "float32, FLOAT32",
    "float64, FLOAT64",
    "bfloat16, FLOAT32",
    "e4m3fn, FLOAT32",
    "e2m1fn, FLOAT32"
  })
  void everyTypeGoesThereAndBack(String type, ai.djl.ndarray.types.DataType expected) {
    float[] values = {0, 1, 1, 0, 0, 1};
    try (Tensor tensor = Tensor.zeros(DataType.parse(type), Device.CPU, 2, 3)) {
      tensor.copyFrom(values);

      NDArray array = DjlTensors.toNDArray(tensor, manager);

      assertThat(array.getDataType()).isEqualTo(expected);
      assertThat(array.toType(ai.djl.ndarray.types.DataType.FLOAT32, true).toFloatArray())
          .isEqualTo(values);
      try (Tensor back = DjlTensors.toTensor(array)) {
        assertThat(back.shape()).containsExactly(2, 3);
        assertThat(back.toFloatArray()).isEqualTo(values);
      }
    }
  }

  @Test
  void scalarsAndEmptyArraysKeepTheirShapes() {
    for (Shape shape : List.of(new Shape(), new Shape(0, 3))) {
      try (Tensor tensor = DjlTensors.toTensor(manager.ones(shape))) {
        assertThat(DjlTensors.toNDArray(tensor, manager)).isEqualTo(manager.ones(shape));
        assertThat(tensor.shape()).isEqualTo(shape.getShape());
      }
    }
  }

  @Test
  void aTypeTooWideForDjlIsRefused() {
    try (Tensor wide = Tensor.zeros(DataType.FLOAT128, Device.CPU, 1)) {
      assertThatThrownBy(() -> DjlTensors.toNDArray(wide, manager))
          .isInstanceOf(UnsupportedOperationException.class)
          .hasMessageContaining("float128");
    }
  }

  @Test
  void aContiguousArraySharesItsMemoryBothWays() {
    NDArray array = manager.create(new float[] {1, 2});

    DjlTensors.update(
        array,
        tensor -> {
          tensor.copyFrom(new float[] {3, 4});
          array.muli(10);
          assertThat(tensor.toFloatArray()).containsExactly(30, 40);
        });

    assertThat(array.toFloatArray()).containsExactly(30, 40);
  }

  @Test
  void aWriteToATransposedViewReachesItsBase() {
    NDArray base = manager.arange(6f).reshape(2, 3);
    base.setRequiresGradient(true);

    DjlTensors.update(
        base.transpose(),
        tensor -> {
          assertThat(tensor.toFloatArray()).containsExactly(0, 3, 1, 4, 2, 5);
          tensor.copyFrom(new float[] {10, 13, 11, 14, 12, 15});
        });

    assertThat(base.toFloatArray()).containsExactly(10, 11, 12, 13, 14, 15);
  }

  @Test
  void aWriteThatWouldBeLostThrows() {
    NDArray array = manager.zeros(new Shape(2));
    float[] values = {1, 2};
    List<Tensor> kept = new ArrayList<>();
    DjlTensors.update(array, kept::add);

    assertThatIllegalStateException().isThrownBy(() -> kept.get(0).copyFrom(values));
    assertThatThrownBy(() -> DjlTensors.read(array, tensor -> tensor.copyFrom(values)))
        .hasMessageContaining("read-only");
    assertThatIllegalStateException()
        .isThrownBy(() -> DjlTensors.update(array, tensor -> array.set(values)))
        .withMessageContaining("other memory");
  }

  @Test
  void lendingLeavesNoArraysBehind() {
    NDArray view = manager.ones(new Shape(2, 3)).transpose();
    int before = manager.getManagedArrays().size();

    DjlTensors.update(view, tensor -> {});
    DjlTensors.read(view, tensor -> {});
    DjlTensors.toTensor(view).close();

    assertThat(manager.getManagedArrays()).hasSize(before);
  }
}
