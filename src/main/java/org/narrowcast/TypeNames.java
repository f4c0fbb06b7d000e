package org.narrowcast;

import static java.util.stream.Collectors.joining;

import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;

/** The spellings of each type. */
final class TypeNames {
  private static final Pattern MODULE = Pattern.compile("^(torch|numpy|np|jnp|ml_dtypes|tl)\\.");
  private static final Pattern NUMPY = Pattern.compile("(numpy|np)\\.");

  /** Names that mean something else after NumPy's prefix than they do to C or PyTorch. */
  private static final Map<String, String> NUMPY_MEANINGS =
      Map.of(
          "float128",
          "longdouble",
          "complex256",
          "clongdouble",
          "int",
          "int64",
          "uint",
          "uint64",
          "float",
          "float64",
          "cfloat",
          "complex128",
          "byte",
          "int8");

  private static final Set<String> ANY_FLOAT8 = Set.of("fp8", "f8", "float8");
  private static final Set<String> ANY_FLOAT6 = Set.of("fp6", "f6", "float6");
  private static final int LONGEST_TO_CORRECT = 64;

  /** By spelling in lower case. */
  private static final Map<String, Spelling> SPELLINGS = new LinkedHashMap<>();

  private record Spelling(String name, DataType type) {}

  static {
    for (DataType type : DataType.values()) {
      add(type, type + " " + type.name().toLowerCase(Locale.ROOT));
      if (isFloat8(type)) {
        add(type, "fp8_%1$s f8_%1$s fp8%1$s f8%1$s".formatted(type));
      }
    }
    add(DataType.BOOL, "boolean bool_ MPI_C_BOOL MPI_CXX_BOOL");
    for (int bits = 8; bits <= 64; bits *= 2) {
      add(
          parse("int" + bits),
          "i%1$d int%1$d_t ncclInt%1$d UCC_DT_INT%1$d MPI_INT%1$d_T".formatted(bits));
      add(parse("int" + bits), "MPI_INTEGER" + bits / 8);
      add(
          parse("uint" + bits),
          "u%1$d uint%1$d_t ncclUint%1$d UCC_DT_UINT%1$d MPI_UINT%1$d_T".formatted(bits));
    }
    add(DataType.INT8, "char schar signed_char ncclChar MPI_CHAR MPI_SIGNED_CHAR");
    add(DataType.UINT8, "uchar ubyte unsigned_char MPI_UNSIGNED_CHAR MPI_BYTE");
    add(DataType.INT16, "short MPI_SHORT");
    add(DataType.UINT16, "ushort unsigned_short MPI_UNSIGNED_SHORT");
    add(DataType.INT32, "int intc ncclInt MPI_INT MPI_INTEGER");
    add(DataType.UINT32, "uint uintc unsigned unsigned_int MPI_UNSIGNED");
    add(DataType.INT64, "long longlong long_long ptrdiff ptrdiff_t");
    add(DataType.INT64, "MPI_LONG MPI_LONG_LONG MPI_LONG_LONG_INT MPI_AINT MPI_OFFSET MPI_COUNT");
    add(DataType.UINT64, "ulong ulonglong unsigned_long unsigned_long_long size size_t");
    add(DataType.UINT64, "MPI_UNSIGNED_LONG MPI_UNSIGNED_LONG_LONG");
    add(DataType.FLOAT16, "fp16 f16 half ncclHalf ncclFloat16 UCC_DT_FLOAT16");
    add(DataType.FLOAT16, "MPIX_SHORT_FLOAT MPIX_C_FLOAT16 MPI_REAL2");
    add(DataType.BFLOAT16, "bf16 ncclBfloat16 UCC_DT_BFLOAT16 MPIX_BFLOAT16");
    add(DataType.FLOAT32, "fp32 f32 float single ncclFloat ncclFloat32 UCC_DT_FLOAT32");
    add(DataType.FLOAT32, "MPI_FLOAT MPI_REAL MPI_REAL4");
    add(DataType.FLOAT64, "fp64 f64 double ncclDouble ncclFloat64 UCC_DT_FLOAT64");
    add(DataType.FLOAT64, "MPI_DOUBLE MPI_DOUBLE_PRECISION MPI_REAL8");
    add(DataType.FLOAT128, "fp128 f128 binary128 quad MPI_REAL16");
    add(DataType.FLOAT80, "fp80 f80");
    add(DataType.COMPLEX32, "c32 chalf float16_complex MPI_COMPLEX4");
    add(DataType.COMPLEX32, "MPIX_C_SHORT_FLOAT_COMPLEX MPIX_CXX_SHORT_FLOAT_COMPLEX");
    add(
        DataType.COMPLEX64,
        "c64 csingle cfloat float_complex float32_complex UCC_DT_FLOAT32_COMPLEX");
    add(
        DataType.COMPLEX64,
        "MPI_COMPLEX MPI_COMPLEX8 MPI_C_COMPLEX MPI_C_FLOAT_COMPLEX MPI_CXX_FLOAT_COMPLEX");
    add(DataType.COMPLEX128, "c128 cdouble double_complex float64_complex UCC_DT_FLOAT64_COMPLEX");
    add(
        DataType.COMPLEX128,
        "MPI_DOUBLE_COMPLEX MPI_COMPLEX16 MPI_C_DOUBLE_COMPLEX MPI_CXX_DOUBLE_COMPLEX");
    add(DataType.COMPLEX256, "c256 MPI_COMPLEX32");
    add(DataType.FLOAT8_E4M3B15FN, "fp8e4b15 float8e4b15");
    add(
        DataType.FLOAT8_E4M3FN,
        "e4m3 F8_E4M3 fp8_e4m3 f8e4m3 fp8e4m3 fp8e4nv float8e4nv ncclFloat8e4m3");
    add(DataType.FLOAT8_E5M2, "fp8e5 float8e5 ncclFloat8e5m2");
    add(DataType.FLOAT8_E4M3FNUZ, "fp8e4b8 float8e4b8");
    add(DataType.FLOAT8_E5M2FNUZ, "fp8e5b16 float8e5b16");
    add(DataType.FLOAT8_E4M3IEEE, "float8_e4m3");
    add(DataType.FLOAT4_E2M1FN, "e2m1 fp4 f4 float4_e2m1fn_x2");
    add(DataType.FLOAT6_E2M3FN, "e2m3 F6_E2M3 fp6_e2m3 fp6e2m3");
    add(DataType.FLOAT6_E3M2FN, "e3m2 F6_E3M2 fp6_e3m2 fp6e3m2");
    add(DataType.FLOAT8_E8M0FNU, "e8m0 F8_E8M0");

    boolean x87 = Set.of("amd64", "x86_64").contains(System.getProperty("os.arch"));
    add(
        x87 ? DataType.FLOAT80 : DataType.FLOAT128,
        "longdouble long_double MPI_LONG_DOUBLE UCC_DT_FLOAT128");
    DataType longDoublePair = x87 ? DataType.COMPLEX160 : DataType.COMPLEX256;
    add(longDoublePair, "clongdouble long_double_complex float128_complex UCC_DT_FLOAT128_COMPLEX");
    add(longDoublePair, "MPI_C_LONG_DOUBLE_COMPLEX MPI_CXX_LONG_DOUBLE_COMPLEX");
  }

  private TypeNames() {}

  static DataType parse(String name) {
    // \h covers the no-break spaces that come with text copied from a web page.
    String words = name.replaceAll("[\\h\\v]+", " ").strip().toLowerCase(Locale.ROOT);
    String key = MODULE.matcher(words).replaceFirst("").replace(' ', '_').replace('-', '_');
    if (NUMPY.matcher(words).lookingAt()) {
      key = NUMPY_MEANINGS.getOrDefault(key, key);
    }
    Spelling found = SPELLINGS.get(key);
    if (found != null) {
      return found.type;
    }
    if (ANY_FLOAT8.contains(key)) {
      throw new IllegalArgumentException(
          "\""
              + name
              + "\" could be any of "
              + ownNames(true)
              + "; name one (e4m3fn is the usual)");
    }
    if (ANY_FLOAT6.contains(key)) {
      throw new IllegalArgumentException("\"" + name + "\" could be e2m3fn or e3m2fn; name one");
    }
    throw new IllegalArgumentException("unknown type \"" + name + "\"; " + suggestFor(key));
  }

  static List<String> of(DataType type) {
    return SPELLINGS.values().stream().filter(it -> it.type == type).map(Spelling::name).toList();
  }

  /** Whether a type is a signed 8-bit float. */
  static boolean isFloat8(DataType type) {
    return type.kind() == DataType.Kind.REAL && type.bits() == 8 && type != DataType.FLOAT8_E8M0FNU;
  }

  private static void add(DataType type, String names) {
    for (String name : names.split(" ", -1)) {
      SPELLINGS.putIfAbsent(name.toLowerCase(Locale.ROOT), new Spelling(name, type));
    }
  }

  private static String ownNames(boolean float8Only) {
    return Arrays.stream(DataType.values())
        .filter(type -> !float8Only || isFloat8(type))
        .map(DataType::toString)
        .collect(joining(", "));
  }

  private static String suggestFor(String key) {
    String typo = key.substring(0, Math.min(key.length(), LONGEST_TO_CORRECT));
    String nearest =
        SPELLINGS.keySet().stream()
            .filter(known -> editDistance(typo, known) <= Math.max(typo.length() / 3, 1) + 1)
            .sorted(Comparator.comparingInt(known -> editDistance(typo, known)))
            .limit(3)
            .collect(joining(", "));
    return nearest.isEmpty()
        ? "the types are " + ownNames(false)
        : "the nearest names are " + nearest;
  }

  private static int editDistance(String a, String b) {
    int[] row = new int[b.length() + 1];
    Arrays.setAll(row, j -> j);
    for (int i = 0; i < a.length(); i++) {
      int diagonal = row[0]++;
      for (int j = 0; j < b.length(); j++) {
        int replace = diagonal + (a.charAt(i) == b.charAt(j) ? 0 : 1);
        diagonal = row[j + 1];
        row[j + 1] = Math.min(replace, Math.min(row[j], row[j + 1]) + 1);
      }
    }
    return row[b.length()];
  }
}
