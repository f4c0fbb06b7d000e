package org.narrowcast.io;

import java.nio.ByteBuffer;
import java.util.List;

/** Where everything goes in a file that is about to be written. */
record Layout(List<Layout.Header> headers, List<Layout.Slot> slots) {
  record Header(long offset, ByteBuffer bytes) {}

  record Slot(long offset, TensorEntry entry) {}
}
