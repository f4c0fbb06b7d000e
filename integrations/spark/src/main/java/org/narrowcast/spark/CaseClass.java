package org.narrowcast.spark;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What Scala writes for a case class, which Spark's expressions must be. They also need {@code
 * equals}, {@code hashCode} and {@code makeCopy} in terms of these fields, and their own {@code
 * jsonFields}, since Spark looks for the fields' names where only Scala records them.
 */
interface CaseClass extends scala.Product {
  /** The arguments of the constructor. */
  List<Object> fields();

  @Override
  default int productArity() {
    return fields().size();
  }

  @Override
  default Object productElement(int index) {
    return fields().get(index);
  }

  @Override
  default boolean canEqual(@Nullable Object other) {
    return other != null && other.getClass() == getClass();
  }

  default boolean hasSameFields(@Nullable Object other) {
    return other instanceof CaseClass that && canEqual(that) && fields().equals(that.fields());
  }
}
