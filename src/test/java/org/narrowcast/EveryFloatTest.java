package org.narrowcast;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.IntBuffer;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.narrowcast.testing.OnEveryDevice;
import org.narrowcast.testing.Oracle;
import org.narrowcast.testing.Types;

/**
 * Casts all 2^32 floats to each narrow type. It takes minutes: -Dnarrowcast.test.everyFloat=true.
 */
@EnabledIfSystemProperty(named = "narrowcast.test.everyFloat", matches = "true")
class EveryFloatTest {
  private static final int CHUNK = 1 << 22;

  @OnEveryDevice
  void everyFloatCastsAsTheOracleSays(Device device) {
    ByteBuffer buffer = ByteBuffer.allocateDirect(4 * CHUNK).order(ByteOrder.LITTLE_ENDIAN);
    IntBuffer patterns = buffer.asIntBuffer();
    List<Tensor> outputs = new ArrayList<>();
    Types.NARROW.forEach(type -> outputs.add(Tensor.zeros(type, device, CHUNK)));
    try (Tensor onHost = Tensor.wrap(buffer, DataType.FLOAT32);
        Tensor floats = Tensor.zeros(DataType.FLOAT32, device, CHUNK)) {
      for (long first = 0; first < 1L << 32; first += CHUNK) {
        for (int i = 0; i < CHUNK; i++) {
          patterns.put(i, (int) (first + i));
        }
        floats.copyFrom(onHost);
        for (Tensor output : outputs) {
          output.copyFrom(floats);
          assertChunk(output.type(), first, output.toByteArray());
        }
      }
    } finally {
      outputs.forEach(Tensor::close);
    }
  }

  /** Within a chunk the cast is monotonic, so a run whose ends have one code has it throughout. */
  private static void assertChunk(DataType type, long first, byte[] actual) {
    for (int begin = 0; begin < CHUNK; ) {
      int code = expected(type, first + begin);
      int end = begin + 1;
      for (int step = CHUNK; step > 0; step /= 2) {
        if (end + step <= CHUNK && expected(type, first + end + step - 1) == code) {
          end += step;
        }
      }
      for (int i = begin; i < end; i++) {
        if (codeAt(type, actual, i) != code) {
          assertThat(codeAt(type, actual, i)).as("0x%08X to %s", first + i, type).isEqualTo(code);
        }
      }
      begin = end;
    }
  }

  private static int codeAt(DataType type, byte[] codes, int i) {
    return switch (type.bits()) {
      case 4 -> codes[i >> 1] >> ((i & 1) * 4) & 0xF;
      case 8 -> codes[i] & 0xFF;
      default -> (codes[2 * i] & 0xFF) | (codes[2 * i + 1] & 0xFF) << 8;
    };
  }

  private static int expected(DataType type, long pattern) {
    return Oracle.cast(type, Oracle.decode(DataType.FLOAT32, pattern), Cast.DEFAULT, 0).intValue();
  }
}
