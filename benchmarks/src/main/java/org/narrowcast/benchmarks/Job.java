package org.narrowcast.benchmarks;

import java.util.List;
import org.narrowcast.DataType;
import org.narrowcast.Device;

/**
 * What a request is about.
 *
 * @param device where the tensors lie
 * @param data the name of one of the {@link Samples}
 * @param count the elements of each input
 * @param words the work and its arguments, such as {@code cast float32 e4m3fn}
 */
record Job(Device device, String data, int count, List<String> words) {
  static Job parse(List<String> fields) {
    return new Job(
        Device.parse(fields.get(0)),
        fields.get(1),
        Integer.parseInt(fields.get(2)),
        fields.subList(3, fields.size()));
  }

  String word(int index) {
    return words.get(index);
  }

  DataType type(int index) {
    return DataType.parse(word(index));
  }

  int number(int index) {
    return Integer.parseInt(word(index));
  }
}
