package org.narrowcast.spark;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;

/** Rounds a sum into its array, chunk by chunk: the true sum of all pieces, rounded once. */
final class SumResult<A> implements AutoCloseable {
  final A array;

  private final Pieces<A> pieces;
  private final PartialSum<A> onDriver;
  private final Region rounded = new Region();

  /** With a zero among the terms no sum is -0, which would depend on how they were grouped. */
  private final Tensor zeros;

  SumResult(Pieces<A> pieces, PartialSum<A> onDriver) {
    this.pieces = pieces;
    this.onDriver = onDriver;
    array = pieces.arrays().zeros(pieces.length());
    rounded.reserve(pieces.bytesOfTerm(0));
    zeros = Tensor.zeros(pieces.arrays().type, Device.CPU, pieces.countIn(0));
  }

  /** Writes a chunk, from the driver's own pieces and from those that it has fetched. */
  void finish(int chunk, List<ByteBuffer> fetched) {
    int count = pieces.countIn(chunk);
    DataType type = pieces.arrays().type;
    List<Tensor> terms = new ArrayList<>(List.of(zeros.slice(0, count)));
    try {
      fetched.forEach(piece -> terms.add(pieces.tensorOf(piece)));
      for (byte[] piece : onDriver.piecesOf(chunk, chunk + 1)) {
        terms.add(pieces.tensorOf(Pieces.littleEndian(piece)));
      }
      Reduction.sum().apply(terms, rounded.view(0, type.byteSize(count), type));
      pieces.arrays().read(rounded.bytes(), array, chunk * Pieces.CHUNK, count);
    } finally {
      terms.forEach(Tensor::close);
    }
  }

  @Override
  public void close() {
    rounded.close();
    zeros.close();
  }
}
