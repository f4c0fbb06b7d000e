package org.narrowcast.cli.write;

import java.io.IOException;
import org.narrowcast.DataType;
import org.narrowcast.Quantization;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.cli.options.CastOptions;
import org.narrowcast.cli.pieces.Blocks;
import org.narrowcast.cli.pieces.Encoded;
import org.narrowcast.cli.pieces.Encoder;
import org.narrowcast.cli.pieces.Format;
import org.narrowcast.cli.pieces.Loss;
import org.narrowcast.cli.pieces.Piece;
import org.narrowcast.cli.pieces.Scratch;
import org.narrowcast.cli.pieces.Values;
import org.narrowcast.collective.Communicator;

/**
 * One rank's side of the allreduce of one tensor. Every rank must read the same pieces in the same
 * order.
 *
 * @param sent the type that each input is cast to first
 */
record Exchange(
    Communicator world,
    Operands.Group group,
    Reduction reduction,
    DataType sent,
    DataType resultType,
    CastOptions casts,
    Wraps wraps)
    implements Values {
  /** A wire's blocks count from the start of the tensor, so no piece may split one. */
  @Override
  public long grain() {
    Quantization wire = reduction.wire();
    return Blocks.commonGrain(group.grain(), wire == null ? 1 : Math.max(1, wire.blockColumns()));
  }

  @Override
  public Sample read(Piece piece, Scratch scratch) throws IOException {
    Tensor own = group.sources().get(world.rank()).values(piece, scratch);
    Encoded input = cast(own, piece, scratch);
    Loss inputLoss = Loss.of(own, input, scratch);
    Tensor result = allReduce(input.codes(), piece, scratch);
    if (world.rank() != 0) {
      return new Sample(result, result, inputLoss);
    }
    Tensor reference = Reference.of(reduction.operator(), group.read(piece, scratch), scratch);
    if (sent == group.first().type()) {
      wraps.count(group, piece, reduction, resultType, reference, scratch);
    }
    return new Sample(result, reference, inputLoss);
  }

  /** Makes the calls of {@link #read} on no values, which throws if one of them does not exist. */
  void rehearse(Scratch scratch) {
    Piece nothing = new Piece(0, 0);
    scratch.reset();
    allReduce(
        cast(scratch.take(group.first().type(), 0), nothing, scratch).codes(), nothing, scratch);
  }

  private Encoded cast(Tensor values, Piece piece, Scratch scratch) {
    return new Encoder(Format.of(sent), values.shape(), casts.castOfRank(world.rank()))
        .encode(values, piece, scratch);
  }

  private Tensor allReduce(Tensor input, Piece piece, Scratch scratch) {
    Tensor result = scratch.takeOnDevice(resultType, piece.count());
    world.allReduce(
        scratch.toDevice(input), result, reduction.cast(casts.cast().firstIndex(piece.first())));
    return scratch.toHost(result);
  }
}
