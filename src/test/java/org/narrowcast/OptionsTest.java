package org.narrowcast;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.util.List;
import org.junit.jupiter.api.Test;

class OptionsTest {
  @Test
  void optionsSurviveSerialization() throws Exception {
    Cast cast = Cast.of(Rounding.STOCHASTIC).overflow(Overflow.SATURATE).seed(9);
    Reduction reduction =
        Reduction.avg()
            .accumulateIn(DataType.FLOAT32)
            .cast(cast)
            .wire(Quantization.parse("int8/128"));
    List<Object> options = List.of(reduction, Reduction.sum(), Device.cuda(2), Device.CPU);
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      out.writeObject(options);
    }
    try (ObjectInputStream in =
        new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray()))) {
      assertThat(in.readObject()).isEqualTo(options);
    }
    assertThat(reduction)
        .isNotEqualTo(reduction.cast(cast.seed(10)))
        .isNotEqualTo(reduction.wide());
  }

  @Test
  void devicesParseAsPeopleTypeThem() {
    assertThat(Device.parse(" CPU ")).isEqualTo(Device.CPU);
    assertThat(Device.parse("cuda")).isEqualTo(Device.cuda(0));
    assertThat(Device.parse("CUDA:3")).hasToString("cuda:3");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Device.parse("gpu"))
        .withMessageContaining("cpu, cuda or cuda:N");
  }
}
