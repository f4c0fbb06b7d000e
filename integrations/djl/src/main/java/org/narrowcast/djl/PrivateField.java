package org.narrowcast.djl;

import java.lang.reflect.Field;

/**
 * A field that DJL keeps to itself. A {@code Trainer} tells no listener of a step, and does not
 * hand out the arrays that it trains, so the standard loop can be joined in no other way.
 */
final class PrivateField<O, V> {
  private final Field field;

  PrivateField(Class<O> owner, String name) {
    try {
      field = owner.getDeclaredField(name);
    } catch (NoSuchFieldException e) {
      throw new UnsupportedOperationException(
          "this release of DJL has no field %s.%s, which DataParallel needs; use DJL 0.36"
              .formatted(owner.getSimpleName(), name),
          e);
    }
    field.setAccessible(true);
  }

  @SuppressWarnings("unchecked") // Whoever names the field knows its type.
  V get(O owner) {
    try {
      return (V) field.get(owner);
    } catch (IllegalAccessException e) {
      throw new LinkageError(field.toString(), e);
    }
  }

  void set(O owner, V value) {
    try {
      field.set(owner, value);
    } catch (IllegalAccessException e) {
      throw new LinkageError(field.toString(), e);
    }
  }
}
