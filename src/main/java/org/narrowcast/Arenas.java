package org.narrowcast;

import static java.lang.invoke.MethodType.methodType;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.function.BooleanSupplier;

/** Tells whether the arena behind a direct buffer, if it has one, is still open. */
final class Arenas {
  private static final boolean HAS_SCOPES = Runtime.version().feature() >= 21;

  private Arenas() {}

  static BooleanSupplier watch(ByteBuffer direct) {
    return HAS_SCOPES ? Scopes.watch(direct) : () -> canRead(direct);
  }

  /** Older JDKs refuse a read of a closed scope, and of one that is confined to another thread. */
  private static boolean canRead(ByteBuffer direct) {
    try {
      if (direct.hasRemaining()) {
        var unused = direct.get(0);
      }
      return true;
    } catch (IllegalStateException e) {
      return false;
    }
  }

  /**
   * {@code MemorySegment.ofBuffer(direct).scope().isAlive()}, which Java 17 cannot compile. Unlike
   * a read, it answers on any thread, as an asynchronous call on a confined arena needs.
   */
  private static final class Scopes {
    private static final MethodHandle SCOPE_OF;
    private static final MethodHandle IS_ALIVE;

    static {
      try {
        MethodHandles.Lookup lookup = MethodHandles.publicLookup();
        Class<?> segment = Class.forName("java.lang.foreign.MemorySegment");
        Class<?> scope = Class.forName("java.lang.foreign.MemorySegment$Scope");
        SCOPE_OF =
            MethodHandles.filterReturnValue(
                    lookup.findStatic(segment, "ofBuffer", methodType(segment, Buffer.class)),
                    lookup.findVirtual(segment, "scope", methodType(scope)))
                .asType(methodType(Object.class, ByteBuffer.class));
        IS_ALIVE =
            lookup
                .findVirtual(scope, "isAlive", methodType(boolean.class))
                .asType(methodType(boolean.class, Object.class));
      } catch (ReflectiveOperationException e) {
        throw new LinkageError("MemorySegment.Scope", e);
      }
    }

    static BooleanSupplier watch(ByteBuffer direct) {
      try {
        Object scope = (Object) SCOPE_OF.invokeExact(direct);
        return () -> isAlive(scope);
      } catch (RuntimeException | Error e) {
        throw e;
      } catch (Throwable e) {
        throw new LinkageError("MemorySegment.ofBuffer", e);
      }
    }

    private static boolean isAlive(Object scope) {
      try {
        return (boolean) IS_ALIVE.invokeExact(scope);
      } catch (RuntimeException | Error e) {
        throw e;
      } catch (Throwable e) {
        throw new LinkageError("MemorySegment.Scope.isAlive", e);
      }
    }
  }
}
