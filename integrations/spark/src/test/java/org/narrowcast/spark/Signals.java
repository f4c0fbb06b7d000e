package org.narrowcast.spark;

import java.io.File;
import java.io.IOException;

/** Files by which the driver and the tasks of a test tell each other where they are. */
final class Signals {
  private Signals() {}

  /** Returns whether this is the first time. */
  static boolean give(File folder, String name) throws IOException {
    return new File(folder, name).createNewFile();
  }

  static void await(File folder, String... names) throws InterruptedException {
    for (String name : names) {
      while (!new File(folder, name).exists()) {
        Thread.sleep(10);
      }
    }
  }
}
