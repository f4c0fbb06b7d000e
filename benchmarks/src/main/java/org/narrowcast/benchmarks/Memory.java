package org.narrowcast.benchmarks;

import com.sun.management.ThreadMXBean;
import com.sun.management.UnixOperatingSystemMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;

/** Measures what calls and processes hold. Sizes are in bytes. */
final class Memory {
  private Memory() {}

  /** Returns what a call allocates on the Java heap, rounded down. */
  static long garbage(Runnable call, int calls) {
    ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    long before = threads.getCurrentThreadAllocatedBytes();
    for (int i = 0; i < calls; i++) {
      call.run();
    }
    return (threads.getCurrentThreadAllocatedBytes() - before) / calls;
  }

  /** Returns how far the resident memory peaks, during one call, above where it was before. */
  static long scratch(Runnable call) throws IOException {
    ProcessHandle self = ProcessHandle.current();
    Files.writeString(Path.of("/proc/self/clear_refs"), "5"); // Resets the peak.
    long before = status(self, "VmRSS");
    call.run();
    return status(self, "VmHWM") - before;
  }

  /** Returns how many descriptors this process has open. */
  static long descriptors() {
    return ((UnixOperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean())
        .getOpenFileDescriptorCount();
  }

  /** Returns a size that Linux reports of the process, or 0 if it reports none. */
  static long status(ProcessHandle process, String field) throws IOException {
    return Files.readAllLines(Path.of("/proc", Long.toString(process.pid()), "status")).stream()
        .filter(line -> line.startsWith(field + ":"))
        .mapToLong(line -> 1024 * Long.parseLong(line.replaceAll("\\D", "")))
        .sum();
  }
}
