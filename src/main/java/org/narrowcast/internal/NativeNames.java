package org.narrowcast.internal;

import org.bytedeco.javacpp.BytePointer;
import org.narrowcast.DataType;
import org.narrowcast.Quantization;
import org.narrowcast.internal.Abi.ncast_scheme;

/** Calls the parser of {@code narrowcast/names.h}. */
public final class NativeNames {
  /**
   * What a scheme's name says.
   *
   * @param codeType the codes' type
   * @param scaleRule how scales are chosen
   * @param blockRows 0 for all
   * @param blockColumns 0 for all
   */
  public record Scheme(
      DataType codeType, Quantization.ScaleRule scaleRule, long blockRows, long blockColumns) {}

  private NativeNames() {}

  /** Calls {@code ncast_parse_type}. */
  public static DataType parseType(String name) {
    NativeLibrary.require();
    int[] id = new int[1];
    Call.check(Abi.ncast_parse_type(withNoZero(name), id));
    return DataType.fromId(id[0]);
  }

  /** Calls {@code ncast_parse_scheme}. */
  public static Scheme parseScheme(String name) {
    try (Call call = Call.begin()) {
      Struct<ncast_scheme> scheme = Structs.emptyScheme(call);
      Call.check(Abi.ncast_parse_scheme(withNoZero(name), scheme.pointer()));
      return Structs.read(scheme);
    }
  }

  /** Calls {@code ncast_scheme_name}. */
  public static String nameOf(Quantization scheme) {
    try (Call call = Call.begin()) {
      BytePointer name = new BytePointer();
      Call.check(Abi.ncast_scheme_name(Structs.scheme(call, scheme, 0, 0).pointer(), name));
      return NativeLibrary.textAt(name);
    }
  }

  /** In C a zero would end the name, and hide what follows it. */
  private static String withNoZero(String name) {
    if (name.indexOf(0) >= 0) {
      throw new IllegalArgumentException("\"" + name + "\" holds a zero character");
    }
    return name;
  }
}
