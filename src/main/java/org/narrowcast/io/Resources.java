package org.narrowcast.io;

import java.io.Closeable;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;

/** Everything that an open checkpoint holds, closed together and in reverse order. */
final class Resources implements Closeable {
  private final Deque<Closeable> open = new ArrayDeque<>();

  synchronized <T extends Closeable> T add(T resource) {
    open.push(resource);
    return resource;
  }

  @Override
  public synchronized void close() throws IOException {
    IOException failure = null;
    while (!open.isEmpty()) {
      try {
        open.pop().close();
      } catch (IOException e) {
        failure = e;
      }
    }
    if (failure != null) {
      throw failure;
    }
  }
}
