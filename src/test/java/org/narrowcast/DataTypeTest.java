package org.narrowcast;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.net.URL;
import java.net.URLClassLoader;
import java.util.Locale;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.narrowcast.DataType.Kind;
import org.narrowcast.internal.NativeNames;

class DataTypeTest {
  @Test
  void idsNeverChange() {
    assertThat(IntStream.rangeClosed(0, 30).mapToObj(id -> DataType.fromId(id).toString()))
        .containsExactly(
            ("bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32 float64"
                    + " float128 float80 complex32 complex64 complex128 complex256 complex160 e4m3b15"
                    + " e4m3b15fn e4m3fn e5m2 e4m3fnuz e5m2fnuz e4m3b11fnuz e4m3ieee e3m4 e2m1fn e8m0fnu")
                .split(" ", -1));
  }

  @ParameterizedTest
  @CsvSource({
    "float16, fp16|half|f16|' FP16\t'|MPIX_SHORT_FLOAT|MPIX_C_FLOAT16|MPI_REAL2|ncclHalf|np.float16",
    "bfloat16, bf16|torch.bfloat16|BF16|ncclBfloat16",
    "float32, float|F32|MPI_FLOAT",
    "float64, double|MPI_DOUBLE|np.float",
    "int32, int|I32",
    "int64, long|longlong|ptrdiff|long long",
    "uint64, ulonglong|np.uint|size|unsigned long long",
    "float128, float128|MPI_REAL16",
    "e4m3fn, e4m3|float8_e4m3fn|F8_E4M3|ncclFloat8e4m3|f8e4m3|torch.float8_e4m3fn",
    "e5m2, f8e5m2|F8_E5M2|ncclFloat8e5m2",
    "e4m3ieee, float8_e4m3|ml_dtypes.float8_e4m3",
    "e4m3b15, FLOAT8_E4M3B15|fp8_e4m3b15",
    "e4m3b15fn, fp8e4b15",
    "complex32, MPIX_C_SHORT_FLOAT_COMPLEX|MPIX_CXX_SHORT_FLOAT_COMPLEX|MPI_COMPLEX4",
    "complex64, float32_complex",
    "complex128, float64_complex|numpy.cfloat"
  })
  void otherSystemsSpellingsWork(String type, String spellings) {
    for (String spelling : spellings.replace("'", "").split("\\|", -1)) {
      assertThat(DataType.parse(spelling)).as(spelling).hasToString(type);
    }
  }

  @Test
  void longDoubleIsThisPlatformsOwn() {
    boolean x86 = System.getProperty("os.arch").matches("amd64|x86_64");
    boolean isDouble = OS.WINDOWS.isCurrentOs() || (OS.MAC.isCurrentOs() && !x86);
    String wide = x86 && !isDouble ? "float80" : "float128";
    for (String name : new String[] {"longdouble", "MPI_LONG_DOUBLE"}) {
      assertThat(DataType.parse(name)).hasToString(isDouble ? "float64" : wide);
    }
    assertThat(DataType.parse("numpy.float128")).hasToString(wide);
    assertThat(DataType.parse("float128_complex"))
        .hasToString(wide.equals("float80") ? "complex160" : "complex256");
  }

  @Test
  void everyListedNameParsesInAnyCase() {
    for (DataType type : DataType.values()) {
      assertThat(type.names())
          .startsWith(type.toString())
          .allSatisfy(
              name -> assertThat(DataType.parse(name.toUpperCase(Locale.ROOT))).isEqualTo(type));
    }
  }

  @Test
  void theTableInTheJarAnswersAsTheNativeParserDoes() {
    for (DataType type : DataType.values()) {
      assertThat(type.names()).contains(type.name().toLowerCase(Locale.ROOT));
      for (String name : type.names()) {
        for (String module : "\u00a0 torch. numpy. NP. jnp. ml_dtypes. tl.".split(" ", -1)) {
          String typed = module + name.replace('_', '-');
          assertThat(TypeNames.lookUp(typed)).as(typed).isEqualTo(NativeNames.parseType(typed));
        }
      }
    }
  }

  @Test
  void aZeroCharacterDoesNotEndAName() {
    assertThatIllegalArgumentException().isThrownBy(() -> DataType.parse("int8\0x"));
    assertThatIllegalArgumentException().isThrownBy(() -> Quantization.parse("mxfp4\0x"));
  }

  @Test
  void aVagueNameGetsTheChoicesAndATypoTheNearest() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> DataType.parse("FP8"))
        .withMessageContainingAll("e4m3fn", "e5m2", "e4m3b15");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> DataType.parse("bflaot16"))
        .withMessageContaining("nearest names are bfloat16");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> DataType.parse("watermelon"))
        .withMessageContainingAll("\"watermelon\"", "the types are bool, int8");
  }

  @Property(seed = "1", tries = 300)
  void anyTextParsesOrIsQuotedInTheRefusal(@ForAll String text) {
    try {
      assertThat(DataType.parse(text).names()).anyMatch(text.strip()::equalsIgnoreCase);
    } catch (IllegalArgumentException refusal) {
      assertThat(refusal).hasMessageContaining('"' + text + '"');
    }
  }

  @Test
  void sizesMatchAsInMpi() {
    assertThat(DataType.matchSize(Kind.REAL, 2)).isEqualTo(DataType.FLOAT16);
    assertThat(DataType.matchSize(Kind.COMPLEX, 4)).isEqualTo(DataType.COMPLEX32);
    assertThat(DataType.matchSize(Kind.INTEGER, 8)).isEqualTo(DataType.INT64);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> DataType.matchSize(Kind.REAL, 3))
        .withMessageContaining("[2, 4, 8, 16]");
  }

  @ParameterizedTest
  @CsvSource({
    "e4m3b15, 0.9375, 0x1p-14, 0x1p-17",
    "e4m3b15fn, 1.875, 0x1p-14, 0x1p-17",
    "e4m3fn, 448, 0x1p-6, 0x1p-9",
    "e5m2fnuz, 57344, 0x1p-15, 0x1p-17",
    "e2m1fn, 6, 1, 0.5",
    "e8m0fnu, 0x1p127, 0x1p-127, 0x1p-127",
    "int8, 127, 1, 1",
    "uint64, 0x1p64, 1, 1"
  })
  void rangesAreThePublishedOnes(String name, double largest, double normal, double smallest) {
    DataType type = DataType.parse(name);
    assertThat(new double[] {type.largest(), type.smallestNormal(), type.smallestPositive()})
        .containsExactly(largest, normal, smallest);
  }

  @Test
  void aCodeMayBeASignedByteButNotWider() {
    assertThat(DataType.FLOAT8_E4M3FN.decode((byte) 0xB8)).isEqualTo(-1);
    assertThatIllegalArgumentException().isThrownBy(() -> DataType.FLOAT8_E4M3FN.decode(256));
    assertThatThrownBy(() -> DataType.COMPLEX64.encode(1))
        .isInstanceOf(UnsupportedOperationException.class);
  }

  @Test
  void singleValuesNeedNeitherJavaCppNorNativeCode() throws Exception {
    URL[] libraryAlone = {DataType.class.getProtectionDomain().getCodeSource().getLocation()};
    try (URLClassLoader loader =
        new URLClassLoader(libraryAlone, ClassLoader.getPlatformClassLoader())) {
      Class<?> isolated = loader.loadClass(DataType.class.getName());
      Object type = isolated.getMethod("parse", String.class).invoke(null, "e4m3");
      assertThat(isolated.getMethod("encode", double.class).invoke(type, 448.0)).isEqualTo(0x7EL);
    }
  }
}
