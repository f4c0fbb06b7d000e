package org.narrowcast;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import java.io.ByteArrayInputStream;
import java.io.ObjectInputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.narrowcast.collective.Rendezvous;
import org.narrowcast.io.Npy;
import org.narrowcast.io.TensorEntry;
import org.narrowcast.io.TensorFile;

/** Files that a release wrote lie on users' disks, so these are never changed or written again. */
class StoredSamplesTest {
  /** Each tensor is named for its type. */
  @ParameterizedTest
  @CsvSource({"0.1.0/types.safetensors, 31", "0.1.0/types.npz, 16"})
  void everyTypeKeepsItsShapeAndBytes(String name, int types) throws Exception {
    try (TensorFile file = TensorFile.open(sample(name))) {
      assertThat(file.entries()).hasSize(types);
      for (TensorEntry entry : file.entries()) {
        try (Tensor tensor = file.read(entry.name())) {
          assertThat(tensor.type()).hasToString(entry.name());
          assertHoldsThePattern(tensor);
        }
      }
    }
  }

  @Test
  void anNpyFileIsRead() throws Exception {
    try (Tensor tensor = Npy.read(sample("0.1.0/float16.npy"))) {
      assertThat(tensor.type()).isEqualTo(DataType.FLOAT16);
      assertHoldsThePattern(tensor);
    }
  }

  /** Each tensor is named for its scheme, and its values grow from block to block. */
  @ParameterizedTest
  @CsvSource({
    "e4m3fn/tensor",
    "e4m3b15/row",
    "int8/32",
    "e5m2/128x128",
    "e4m3fnuz/2x16",
    "mxfp8",
    "mxfp8-ocp",
    "mxfp4"
  })
  void scaledTensorsKeepTheirSchemesAndValues(String scheme) throws Exception {
    float[] expected = new float[2 * 48];
    for (int i = 0; i < expected.length; i++) {
      expected[i] = new float[] {6, -3, 1.5f, 0}[i % 4] * (1 << (i / 48 + i % 48 / 32));
    }
    try (TensorFile file = TensorFile.open(sample("0.1.0/scaled.safetensors"));
        QuantizedTensor stored = file.readScaled(scheme);
        Tensor values = stored.to(DataType.FLOAT32)) {
      assertThat(file.metadata()).containsEntry("note", "größe");
      assertThat(stored.scheme()).isEqualTo(Quantization.parse(scheme));
      assertThat(values.shape()).containsExactly(2, 48);
      assertThat(values.toFloatArray())
          .containsExactly(expected, within(scheme.startsWith("int8") ? 0.1f : 1e-5f));
    }
  }

  @Test
  void serializedOptionsAreRead() throws Exception {
    Cast cast = Cast.of(Rounding.STOCHASTIC).overflow(Overflow.SATURATE).seed(9).firstIndex(5);
    try (ObjectInputStream in =
        new ObjectInputStream(Files.newInputStream(sample("0.1.0/options.ser")))) {
      assertThat(in.readObject())
          .isEqualTo(
              List.of(
                  Cast.DEFAULT,
                  cast,
                  Reduction.sum().auto(),
                  Reduction.max().wide(),
                  Reduction.sum().exact(),
                  Reduction.avg()
                      .accumulateIn(DataType.FLOAT32)
                      .cast(cast)
                      .wire(Quantization.parse("int8/128")),
                  Reduction.sum().auto().wire(DataType.BFLOAT16),
                  Quantization.parse("e4m3fn/row"),
                  Quantization.parse("e5m2/128x64"),
                  Quantization.parse("mxfp8-ocp"),
                  Quantization.parse("mxfp4"),
                  Device.CPU,
                  Device.cuda(2)));
      assertThat(in.readObject())
          .isInstanceOf(Rendezvous.class)
          .hasToString("000102030405060708090a0b0c0d0e0f@127.0.0.1:29500");
    }
  }

  @ParameterizedTest
  @CsvSource({
    "000102030405060708090a0b0c0d0e0f@127.0.0.1:29500, 000102030405060708090a0b0c0d0e0f, 127.0.0.1:29500",
    "se@cret@[::1]:7, se@cret, [::1]:7",
    "@localhost:65535, '', localhost:65535"
  })
  void aRendezvousIsTokenAtHostAndPort(String text, String token, String address) {
    try (Rendezvous parsed = Rendezvous.parse(text)) {
      assertThat(parsed).hasToString(text);
      assertThat(parsed.token()).isEqualTo(token);
      assertThat(parsed.address()).isEqualTo(address);
    }
  }

  @Test
  void aDamagedRendezvousIsRefused() throws Exception {
    String stored = Files.readString(sample("0.1.0/options.ser"), ISO_8859_1);
    byte[] damaged = stored.replace("@127.0.0.1", "#127.0.0.1").getBytes(ISO_8859_1);
    try (ObjectInputStream in = new ObjectInputStream(new ByteArrayInputStream(damaged))) {
      in.readObject();
      assertThatIllegalArgumentException()
          .isThrownBy(in::readObject)
          .withMessageContaining("TOKEN@HOST:PORT");
    }
  }

  private static void assertHoldsThePattern(Tensor tensor) {
    byte[] pattern = new byte[(int) tensor.byteSize()];
    for (int i = 0; i < pattern.length; i++) {
      pattern[i] = (byte) (tensor.type() == DataType.BOOL ? i % 2 : 37 * i + 11);
    }
    assertThat(tensor.shape()).as("%s", tensor).containsExactly(2, 4);
    assertThat(tensor.toByteArray()).as("%s", tensor).isEqualTo(pattern);
  }

  private static Path sample(String name) throws Exception {
    return Path.of(StoredSamplesTest.class.getResource("stored/" + name).toURI());
  }
}
