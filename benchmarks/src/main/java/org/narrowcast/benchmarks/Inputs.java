package org.narrowcast.benchmarks;

import java.util.ArrayList;
import java.util.List;
import org.narrowcast.DataType;
import org.narrowcast.Tensor;

/** Makes and owns a job's tensors. The peers fill theirs by the same rule. */
final class Inputs implements AutoCloseable {
  /** One more than a rank's example gradient, so that inputs are different ranks' gradients. */
  private static final int STRIDE = 25_451;

  private final Job job;
  private final float[] sample;
  private final List<Tensor> owned = new ArrayList<>();

  Inputs(Job job, float[] sample) {
    this.job = job;
    this.sample = sample;
  }

  /** Returns the sample, repeated, from {@code index} strides into it. */
  Tensor input(DataType type, int index) {
    float[] period = new float[Math.min(job.count(), sample.length)];
    for (int i = 0; i < period.length; i++) {
      period[i] = sample[position(index, i)];
    }
    Tensor tensor = zeros(type, job.count());
    tensor.slice(0, period.length).copyFrom(period);
    for (long done = period.length; done < job.count(); done *= 2) {
      long more = Math.min(done, job.count() - done);
      tensor.slice(done, done + more).copyFrom(tensor.slice(0, more));
    }
    return tensor;
  }

  /** Returns where in the sample an input has an element from. */
  int position(int index, int element) {
    return (index * STRIDE + element) % sample.length;
  }

  /** Returns the values that an input of this type has for the sample's. */
  float[] sampleAs(DataType type) {
    try (Tensor tensor = Tensor.zeros(type, job.device(), sample.length)) {
      tensor.copyFrom(sample);
      return tensor.toFloatArray();
    }
  }

  Tensor input(DataType type) {
    return input(type, 0);
  }

  /** Returns a tensor that has been written, so that no timed call waits for new pages. */
  Tensor output(DataType type) {
    return input(type, 0);
  }

  Tensor zeros(DataType type, long count) {
    return own(Tensor.zeros(type, job.device(), count));
  }

  Tensor own(Tensor tensor) {
    owned.add(tensor);
    return tensor;
  }

  @Override
  public void close() {
    owned.forEach(Tensor::close);
  }
}
