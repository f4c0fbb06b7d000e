package org.narrowcast;

import org.narrowcast.internal.ArithmeticCalls;
import org.narrowcast.internal.Call;
import org.narrowcast.internal.Handle;
import org.narrowcast.internal.Memory;
import org.narrowcast.internal.NativeLibrary;
import org.narrowcast.internal.Waits;

/** Casts from one tensor to another, on one device or between two. */
final class TensorCasts {
  private TensorCasts() {}

  @SuppressWarnings("ReferenceEquality") // Only a shortcut: an equal cast means the same.
  static void cast(Tensor input, Tensor output, Cast cast) {
    if (!input.device().equals(output.device())) {
      castBetweenDevices(input, output, cast);
    } else if (cast == Cast.DEFAULT) {
      castOnOneDevice(input, output, 0);
    } else {
      try (Call call = Call.begin()) {
        castOnOneDevice(input, output, call.pieceOfCast(cast, 0, 0));
      }
    }
  }

  /** Holds the tensors itself, since a {@link Call} costs as much as a small cast. */
  private static void castOnOneDevice(Tensor input, Tensor output, long options) {
    NativeLibrary.require();
    Handle read = Memory.of(input).handle();
    Handle written = Memory.of(output).requireWritable(output).handle();
    read.enter();
    try {
      written.enter();
      try {
        Call.check(
            ArithmeticCalls.cast(
                input.address(),
                input.count(),
                input.type().id(),
                output.address(),
                output.count(),
                output.type().id(),
                output.device().index(),
                options,
                Call.stream(output.device())));
      } finally {
        written.leave();
      }
    } finally {
      read.leave();
    }
  }

  private static void castBetweenDevices(Tensor input, Tensor output, Cast cast) {
    boolean keepsBits = input.type() == output.type() && cast.overflow() != Overflow.SATURATE;
    if (keepsBits || input.count() != output.count()) { // The copy says that the sizes differ.
      copyBetweenDevices(input, output);
      return;
    }
    Staging.read(
        input,
        (at, from) ->
            Staging.write(
                output.slice(at, at + from.count()),
                (unused, to) -> to.copyFrom(from, cast.firstIndex(cast.firstIndex() + at))));
  }

  private static void copyBetweenDevices(Tensor input, Tensor output) {
    Device from = input.device();
    Device to = output.device();
    try (Call call = Call.begin()) {
      if (from.isCuda() && to.isCuda()) {
        // The copy goes on the input's stream, so work that still uses the output must end first.
        Waits.synchronize(to, Call.stream(to));
      }
      long stream = Call.stream(from.isCuda() ? from : to);
      Waits.copy(call.input(input), call.output(output), stream);
    }
  }
}
