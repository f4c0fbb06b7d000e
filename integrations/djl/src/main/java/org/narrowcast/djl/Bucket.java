package org.narrowcast.djl;

import ai.djl.ndarray.NDArray;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.collective.Communicator;

/** Arrays that are laid end to end and reduced in one call. */
final class Bucket implements AutoCloseable {
  /**
   * An array of {@code count} elements.
   *
   * @param handle gives a new handle on it, which the bucket closes
   */
  record Member(long count, DataType type, Supplier<NDArray> handle) {}

  private final List<Member> members;
  private final Reduction reduction;
  private final Tensor fused;
  private final @Nullable Tensor residual;
  private @Nullable Communicator residualsWorld;

  private Bucket(List<Member> members, Reduction reduction, boolean errorFeedback) {
    long count = members.stream().mapToLong(Member::count).sum();
    this.members = List.copyOf(members);
    this.reduction = reduction;
    this.fused = Tensor.zeros(fusedType(members.get(0), reduction), Device.CPU, count);
    this.residual = errorFeedback ? Tensor.zeros(DataType.FLOAT32, Device.CPU, count) : null;
  }

  /** Groups neighbours into buckets of up to {@code limit} bytes. A larger one has its own. */
  static List<Bucket> fill(
      List<Member> members, long limit, Reduction reduction, boolean errorFeedback) {
    List<List<Member>> groups = new ArrayList<>();
    DataType groupType = null;
    long groupBytes = 0;
    for (Member member : members) {
      DataType type = fusedType(member, reduction);
      long bytes = type.byteSize(member.count());
      if (type != groupType || groupBytes + bytes > limit) {
        groups.add(new ArrayList<>());
        groupType = type;
        groupBytes = 0;
      }
      groups.get(groups.size() - 1).add(member);
      groupBytes += bytes;
    }
    return groups.stream().map(group -> new Bucket(group, reduction, errorFeedback)).toList();
  }

  private static DataType fusedType(Member member, Reduction reduction) {
    return reduction.wire() == null ? member.type() : DataType.FLOAT32;
  }

  /** Reduces a copy of the members over all ranks. */
  void allReduce(Communicator world) {
    forEachMember((array, slot) -> DjlTensors.read(array, slot::copyFrom));
    if (residual == null) {
      world.allReduce(fused, reduction);
      return;
    }
    // A failed call leaves the residual undefined, and it belongs to one layout of ranks.
    if (residualsWorld != null && residualsWorld != world) {
      try (Tensor zeros = Tensor.zeros(DataType.FLOAT32, Device.CPU, residual.count())) {
        residual.copyFrom(zeros);
      }
    }
    residualsWorld = world;
    world.allReduce(fused, reduction, residual);
  }

  /** Replaces each member with its reduction. */
  void writeBack() {
    forEachMember((array, slot) -> DjlTensors.update(array, target -> target.copyFrom(slot)));
  }

  private void forEachMember(BiConsumer<NDArray, Tensor> action) {
    long offset = 0;
    for (Member member : members) {
      try (NDArray array = member.handle().get()) {
        action.accept(array, fused.slice(offset, offset + member.count()));
      }
      offset += member.count();
    }
  }

  @Override
  public void close() {
    fused.close();
    if (residual != null) {
      residual.close();
    }
  }
}
