package org.narrowcast;

import org.narrowcast.internal.Call;

/**
 * Visits a tensor of any device as pieces on the CPU, through a bounded buffer if it is a GPU's.
 */
final class Staging {
  /** Works on the CPU tensor that stands for the elements from {@code at} on. */
  interface Visitor {
    void visit(long at, Tensor piece);
  }

  private static final long PIECE = 1 << 20;

  private Staging() {}

  static void read(Tensor tensor, Visitor visitor) {
    visit(tensor, false, visitor);
  }

  static void write(Tensor tensor, Visitor visitor) {
    visit(tensor, true, visitor);
  }

  private static void visit(Tensor tensor, boolean writes, Visitor visitor) {
    long count = tensor.count();
    boolean staged = tensor.device().isCuda();
    try (Call whole = Call.begin();
        Tensor buffer =
            staged ? Tensor.zeros(tensor.type(), Device.CPU, Math.min(PIECE, count)) : null) {
      // Held throughout, so that a close cannot leave the work half done.
      var unused = writes ? whole.output(tensor) : whole.input(tensor);
      for (long at = 0; at < count; at += PIECE) {
        Tensor piece = count <= PIECE ? tensor : tensor.slice(at, Math.min(at + PIECE, count));
        Tensor onCpu = buffer == null ? piece : buffer.slice(0, piece.count());
        if (staged && !writes) {
          onCpu.copyFrom(piece);
        }
        visitor.visit(at, onCpu);
        if (staged && writes) {
          piece.copyFrom(onCpu);
        }
      }
    }
  }
}
