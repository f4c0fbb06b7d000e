package org.narrowcast.io;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Changes several files of a folder as one. The list of changes is written first. Then every old
 * file moves aside before any new one takes its name, so that other programs may find files
 * missing, but never old and new ones together. A last line in the list makes the change final.
 * Whoever finds a list that nobody holds locked undoes the change or, after that line, tidies up.
 */
final class Journal {
  static final String NAME = ".narrowcast-journal";

  /** The {@link Change#size} of a file that is only removed. */
  static final long REMOVED = -1;

  private static final String READY = "ready\n";
  private static final String DONE = "done\n";
  private static final int MAX_BYTES = 100_000_000;
  private static final Pattern LINE =
      Pattern.compile("([0-9a-f]{1,16}) (true|false) (-1|\\d{1,18}) (\\S+)");

  /**
   * One file's part in a change.
   *
   * @param id names the hidden files that stand beside the target
   * @param size that of the new file
   */
  record Change(Path target, String id, boolean replaces, long size) {
    Path fresh() {
      return temporary(target, id);
    }

    Path old() {
      return target.resolveSibling(".narrowcast-" + id + ".old");
    }
  }

  /** Renames a file to a name that is free. */
  interface Mover {
    void move(Path from, Path to) throws IOException;
  }

  private Journal() {}

  static Path temporary(Path target, String id) {
    return target.resolveSibling(".narrowcast-" + id + ".tmp");
  }

  /** Makes all the changes, or none. Their targets lie in or under the folder. */
  static synchronized void apply(Path folder, List<Change> changes, Mover mover)
      throws IOException {
    for (Change change : changes) {
      requireInside(folder, change.target());
    }
    recover(folder);
    Path path = folder.resolve(NAME);
    try (FileChannel journal = FileChannel.open(path, CREATE_NEW, WRITE)) {
      lock(journal);
      if (!Files.exists(path)) {
        throw new FileSystemException(folder.toString(), null, "another program is changing it");
      }
      try {
        append(journal, describe(folder, changes));
        sync(folder);
        swap(changes, mover);
        sync(folder);
      } catch (IOException | RuntimeException e) {
        throw undone(folder, changes, e);
      }
      append(journal, DONE);
      tidy(folder, changes);
    }
  }

  private static void swap(List<Change> changes, Mover mover) throws IOException {
    for (int i = changes.size() - 1; i >= 0; i--) {
      if (changes.get(i).replaces()) {
        mover.move(changes.get(i).target(), changes.get(i).old());
      }
    }
    for (Change change : changes) {
      if (change.size() != REMOVED) {
        mover.move(change.fresh(), change.target());
      }
    }
  }

  private static IOException undone(Path folder, List<Change> changes, Exception cause) {
    String state = "it is as it was";
    try {
      undo(folder, changes);
    } catch (IOException again) {
      cause.addSuppressed(again);
      state = "the next command that opens it will put the old files back";
    }
    return new IOException(folder + ": cannot be changed (" + cause + "); " + state, cause);
  }

  /** Waits for a change that is under way, and undoes or finishes one that was cut short. */
  static void recover(Path folder) throws IOException {
    Path path = folder.resolve(NAME);
    if (!Files.exists(path, NOFOLLOW_LINKS)) {
      return;
    }
    try {
      while (Files.exists(path, NOFOLLOW_LINKS)) {
        recoverOnce(folder, path);
      }
    } catch (IOException | IllegalArgumentException e) {
      throw new IOException(
          "%s: a change of its files was cut short, and cannot be undone (%s). %s lists them"
              .formatted(folder, e, NAME),
          e);
    }
  }

  private static synchronized void recoverOnce(Path folder, Path path) throws IOException {
    try (FileChannel journal = FileChannel.open(path, READ, WRITE, NOFOLLOW_LINKS)) {
      boolean waited = !tryLock(journal);
      if (waited) {
        // Its owner deletes it before letting go, and the name may be another list's by then.
        lock(journal);
        return;
      }
      if (!Files.exists(path)) {
        return;
      }
      String text = new String(Channels.newInputStream(journal).readNBytes(MAX_BYTES), UTF_8);
      int end = text.indexOf("\n" + READY);
      List<Change> changes = end < 0 ? List.of() : parse(folder, text.substring(0, end));
      if (text.endsWith(READY + DONE)) {
        tidy(folder, changes);
      } else {
        undo(folder, changes);
      }
    } catch (NoSuchFileException | AccessDeniedException finishedMeanwhile) {
      // Windows denies access to a file that is deleted and still open.
      if (Files.exists(path, NOFOLLOW_LINKS)) {
        throw finishedMeanwhile;
      }
    }
  }

  /** Each step can be repeated, since this too may be cut short. */
  private static void undo(Path folder, List<Change> changes) throws IOException {
    for (int i = changes.size() - 1; i >= 0; i--) {
      Change change = changes.get(i);
      boolean isNew =
          (!change.replaces() || Files.exists(change.old(), NOFOLLOW_LINKS))
              && !Files.exists(change.fresh())
              && Files.isRegularFile(change.target(), NOFOLLOW_LINKS)
              && Files.size(change.target()) == change.size();
      if (isNew) {
        Files.delete(change.target());
      }
    }
    for (Change change : changes) {
      if (Files.exists(change.old(), NOFOLLOW_LINKS)) {
        Files.move(change.old(), change.target());
      }
    }
    sync(folder);
    tidy(folder, changes);
  }

  private static void tidy(Path folder, List<Change> changes) throws IOException {
    for (Change change : changes) {
      Files.deleteIfExists(change.old());
      Files.deleteIfExists(change.fresh());
    }
    Files.delete(folder.resolve(NAME));
  }

  private static String describe(Path folder, List<Change> changes) {
    StringBuilder text = new StringBuilder();
    for (Change change : changes) {
      String name = URLEncoder.encode(folder.relativize(change.target()).toString(), UTF_8);
      text.append(change.id() + " " + change.replaces() + " " + change.size() + " " + name + "\n");
    }
    return text + READY;
  }

  private static List<Change> parse(Path folder, String text) throws IOException {
    List<Change> changes = new ArrayList<>();
    for (String line : text.lines().toList()) {
      Matcher fields = LINE.matcher(line);
      if (!fields.matches()) {
        throw new IOException("the list is damaged");
      }
      Path target = folder.resolve(URLDecoder.decode(fields.group(4), UTF_8));
      // A folder that was made for the new files may be gone again.
      if (Files.isDirectory(target.resolveSibling(""))) {
        requireInside(folder, target);
        boolean replaces = Boolean.parseBoolean(fields.group(2));
        changes.add(new Change(target, fields.group(1), replaces, Long.parseLong(fields.group(3))));
      }
    }
    return changes;
  }

  /** A list that came with a download must not reach other folders. */
  private static void requireInside(Path folder, Path target) throws IOException {
    if (!target.resolveSibling("").toRealPath().startsWith(folder.toRealPath())) {
      throw new FileSystemException(target.toString(), null, "is outside " + folder);
    }
  }

  private static void append(FileChannel journal, String text) throws IOException {
    Channels.newOutputStream(journal).write(text.getBytes(UTF_8));
    journal.force(false);
  }

  private static boolean tryLock(FileChannel journal) {
    try {
      return journal.tryLock() != null;
    } catch (IOException noLocksOnThisFileSystem) {
      return true;
    }
  }

  private static void lock(FileChannel journal) throws IOException {
    if (!tryLock(journal)) {
      journal.lock();
    }
  }

  private static void sync(Path folder) {
    try (FileChannel names = FileChannel.open(folder)) {
      names.force(true);
    } catch (IOException unsupported) {
      // Not every system can sync a folder. Only a power cut could then reorder the steps.
    }
  }
}
