package org.narrowcast.spark;

import java.util.ArrayList;
import java.util.List;
import scala.collection.Seq;
import scala.collection.immutable.$colon$colon;
import scala.collection.immutable.Nil$;

/** Scala's sequences, by only those types and methods that 2.12 and 2.13 link alike. */
final class Sequences {
  private Sequences() {}

  static <T> List<T> toList(Seq<T> sequence) {
    List<T> list = new ArrayList<>();
    for (scala.collection.Iterator<T> all = sequence.iterator(); all.hasNext(); ) {
      list.add(all.next());
    }
    return list;
  }

  @SuppressWarnings("unchecked") // The empty list is one of any type.
  static <T> scala.collection.immutable.List<T> empty() {
    return (scala.collection.immutable.List<T>) (Object) Nil$.MODULE$;
  }

  static <T> scala.collection.Iterator<T> emptyIterator() {
    Seq<T> empty = empty();
    return empty.iterator();
  }

  static <T> scala.collection.immutable.Seq<T> of(List<T> elements) {
    scala.collection.immutable.List<T> sequence = empty();
    for (int i = elements.size() - 1; i >= 0; i--) {
      sequence = new $colon$colon<>(elements.get(i), sequence);
    }
    return sequence;
  }
}
