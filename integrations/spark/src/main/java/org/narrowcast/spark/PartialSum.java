package org.narrowcast.spark;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A sum of arrays that has lost no bit, so it does not matter which arrays meet in it, or in what
 * order. Each chunk is a few terms: the rounded sum, the sum of its rounding errors, the sum of
 * theirs, and so on while there are any. Threads may add at once, each with its own {@link Adder}.
 */
final class PartialSum<A> {
  /** Pieces on a wire are kept as they came while they are smaller than the usual two terms. */
  private static final int USUAL_TERMS = 2;

  private final Pieces<A> pieces;
  private final List<Chunk<A>> chunks;

  /** Guarded by its own monitor. */
  private static final class Chunk<A> {
    /** The only term so far, as the whole array that it came in, which spares a copy. */
    @Nullable A whole;

    final List<A> terms = new ArrayList<>();
    final List<byte[]> onWire = new ArrayList<>();
  }

  PartialSum(Pieces<A> pieces) {
    this.pieces = pieces;
    this.chunks = Stream.generate(Chunk<A>::new).limit(pieces.chunks()).toList();
  }

  Adder adder() {
    return new Adder();
  }

  /** Returns the sizes of a chunk's pieces, in the order of {@link #putPieces}. */
  int[] sizesOf(int index) {
    Chunk<A> chunk = chunks.get(index);
    synchronized (chunk) {
      int terms = chunk.terms.size() + (chunk.whole == null ? 0 : 1);
      return IntStream.concat(
              chunk.onWire.stream().mapToInt(piece -> piece.length),
              IntStream.range(0, terms).map(term -> pieces.bytesOfTerm(index)))
          .toArray();
    }
  }

  /** Appends each piece of a chunk to the little-endian buffer that it is given for its size. */
  void putPieces(int index, IntFunction<ByteBuffer> places) {
    Chunk<A> chunk = chunks.get(index);
    synchronized (chunk) {
      chunk.onWire.forEach(piece -> places.apply(piece.length).put(piece));
      int size = pieces.bytesOfTerm(index);
      if (chunk.whole != null) {
        pieces.putTerm(chunk.whole, index * Pieces.CHUNK, index, places.apply(size));
      }
      chunk.terms.forEach(term -> pieces.putTerm(term, 0, index, places.apply(size)));
    }
  }

  List<byte[]> piecesOf(int from, int to) {
    List<byte[]> all = new ArrayList<>();
    for (int index = from; index < to; index++) {
      putPieces(
          index,
          size -> {
            all.add(new byte[size]);
            return Pieces.littleEndian(all.get(all.size() - 1));
          });
    }
    return all;
  }

  /** One thread's working arrays. They change places with the terms, which spares copies. */
  final class Adder {
    private final NumberArrays<A> arrays = pieces.arrays();
    private final int size = Math.min(pieces.length(), Pieces.CHUNK);
    private final A zeros = arrays.zeros(size);
    private final A spare = arrays.zeros(size);
    private A carries = arrays.zeros(size);
    private A sums = arrays.zeros(size);
    private A errors = arrays.zeros(size);

    /** Adds a partition's total, which the caller must leave alone from now on. */
    void addTotal(A total) {
      for (int index = 0; index < chunks.size(); index++) {
        if (pieces.wire() != null) {
          addPiece(pieces.ofTotal(total, index));
          continue;
        }
        Chunk<A> chunk = chunks.get(index);
        synchronized (chunk) {
          if (chunk.whole == null && chunk.terms.isEmpty()) {
            chunk.whole = total;
            continue;
          }
          if (chunk.whole != null) {
            addFrom(chunk.whole, index);
            chunk.whole = null;
          }
          addFrom(total, index);
        }
      }
    }

    void addPiece(byte[] piece) {
      int index = Pieces.chunkOf(piece);
      Chunk<A> chunk = chunks.get(index);
      synchronized (chunk) {
        if (!Pieces.isOnWire(piece)) {
          addDecoded(piece);
          return;
        }
        chunk.onWire.add(piece);
        long limit = USUAL_TERMS * arrays.type.byteSize(pieces.countIn(index));
        if (!chunk.terms.isEmpty() || (long) piece.length * chunk.onWire.size() > limit) {
          chunk.onWire.forEach(this::addDecoded);
          chunk.onWire.clear();
        }
      }
    }

    private void addFrom(A total, int index) {
      System.arraycopy(total, index * Pieces.CHUNK, carries, 0, pieces.countIn(index));
      addCarries(index);
    }

    private void addDecoded(byte[] piece) {
      pieces.read(piece, carries);
      addCarries(Pieces.chunkOf(piece));
    }

    private void addCarries(int index) {
      int count = pieces.countIn(index);
      System.arraycopy(zeros, 0, carries, count, size - count);
      List<A> terms = chunks.get(index).terms;
      for (int level = 0; !arrays.isZero(carries); level++) {
        if (level == terms.size()) {
          terms.add(carries);
          carries = arrays.zeros(size);
          return;
        }
        arrays.twoSum(terms.get(level), carries, sums, errors, spare);
        sums = terms.set(level, sums);
        A added = carries;
        carries = errors;
        errors = added;
      }
    }
  }
}
