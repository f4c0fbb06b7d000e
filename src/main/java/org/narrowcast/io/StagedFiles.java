package org.narrowcast.io;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static java.nio.file.attribute.PosixFilePermission.OWNER_READ;
import static java.nio.file.attribute.PosixFilePermission.OWNER_WRITE;

import java.io.Closeable;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.AclFileAttributeView;
import java.nio.file.attribute.PosixFileAttributeView;
import java.nio.file.attribute.PosixFilePermission;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;
import org.narrowcast.internal.Platform;

/**
 * Output files of any kind that appear whole or not at all, as those of {@link TensorFileWriter}
 * do.
 *
 * <pre>{@code
 * try (StagedFiles files = new StagedFiles()) {
 *   Channels.newOutputStream(files.create(folder.resolve("vocab.txt"))).write(vocabulary);
 *   Channels.newOutputStream(files.create(folder.resolve("merges.txt"))).write(merges);
 *   files.commit();
 * }
 * }</pre>
 *
 * <p>Each is written under a hidden name beside its target, and renamed by {@link #commit}.
 * Closing, or the JVM's exit, deletes what is left. Several files change as one, and must all lie
 * in or under the folder of one of them. If a crash cuts that change short, the next Narrowcast
 * call that reads or writes there undoes or finishes it. Threads may share an instance.
 */
public final class StagedFiles implements Closeable {
  private record Staged(Path target, String id, @Nullable Set<PosixFilePermission> permissions) {
    Path temporary() {
      return Journal.temporary(target, id);
    }
  }

  private final List<Staged> staged = new ArrayList<>();
  private final List<Path> removed = new ArrayList<>();
  private final List<FileChannel> channels = new ArrayList<>();
  private final Deque<Path> leftovers = new ArrayDeque<>();
  private final Thread onExit = new Thread(this::discard, "narrowcast-staged-files");
  private boolean ended;

  /** Starts an empty set of files. */
  public StagedFiles() {
    try {
      Runtime.getRuntime().addShutdownHook(onExit);
    } catch (IllegalStateException exiting) {
      // A program may save its state from a shutdown hook of its own.
    }
  }

  /** Undoes or finishes a change of the folder's files that a kill or a crash cut short. */
  static void recover(Path folder) throws IOException {
    Journal.recover(folder.toAbsolutePath());
  }

  /** Makes a folder if there is none; it stays only if the files are committed. */
  public synchronized void createFolder(Path folder) throws IOException {
    requireOpen();
    recover(folder);
    if (!Files.isDirectory(folder)) {
      requireFolderOf(folder);
      if (Files.exists(folder)) {
        throw new FileSystemException(folder.toString(), null, "is a file, not a folder");
      }
      leftovers.push(Files.createDirectory(folder));
    }
  }

  /**
   * Returns an empty file that will replace {@code target}: a link itself, not what it names.
   * {@link #commit} and {@link #close} close the channel.
   */
  public synchronized FileChannel create(Path target) throws IOException {
    return open(createClosed(target));
  }

  /** Does {@link #create}, but returns the file's hidden name, for when too many would be open. */
  synchronized Path createClosed(Path target) throws IOException {
    requireWritableFolder(target);
    recover(target.toAbsolutePath().resolveSibling(""));
    boolean replaces = Files.exists(target);
    boolean isLink = Files.isSymbolicLink(target);
    if (replaces && !Files.isRegularFile(target)) {
      throw new FileSystemException(target.toString(), null, "is not a regular file");
    }
    if (replaces && !isLink && !Files.isWritable(target)) {
      throw new AccessDeniedException(target.toString());
    }
    PosixFileAttributeView old = Files.getFileAttributeView(target, PosixFileAttributeView.class);
    Set<PosixFilePermission> permissions =
        replaces && old != null ? old.readAttributes().permissions() : null;
    Staged file = new Staged(target, randomId(), isLink ? null : permissions);
    leftovers.push(Files.createFile(file.temporary()));
    if (permissions != null) {
      Set<PosixFilePermission> meanwhile = EnumSet.of(OWNER_READ, OWNER_WRITE);
      meanwhile.addAll(permissions);
      Files.setPosixFilePermissions(file.temporary(), meanwhile);
    } else if (replaces && !isLink) {
      copyAccessList(target, file.temporary());
    }
    staged.add(file);
    return file.temporary();
  }

  /** Has the commit delete a file, or a link. */
  synchronized void remove(Path target) throws IOException {
    requireOpen();
    removed.add(target);
  }

  /** Returns an empty file on the disk of {@code target} that is never committed. */
  synchronized FileChannel createScratch(Path target) throws IOException {
    requireWritableFolder(target);
    Path temporary = Files.createFile(Journal.temporary(target, randomId()));
    leftovers.push(temporary);
    return open(temporary);
  }

  /** Returns the file that a link names, so that writing goes through the link as cp's does. */
  public static Path followLink(Path path) throws IOException {
    return Files.isSymbolicLink(path) && Files.isRegularFile(path) ? path.toRealPath() : path;
  }

  private void requireWritableFolder(Path target) throws IOException {
    requireOpen();
    if (!Files.isWritable(requireFolderOf(target))) {
      throw new AccessDeniedException(target.toString(), null, "its folder is not writable");
    }
  }

  private static String randomId() {
    return Long.toHexString(ThreadLocalRandom.current().nextLong());
  }

  private static Path requireFolderOf(Path path) throws IOException {
    Path folder = path.toAbsolutePath().resolveSibling("");
    if (!Files.isDirectory(folder)) {
      throw new FileSystemException(path.toString(), null, "its folder does not exist");
    }
    return folder;
  }

  private FileChannel open(Path temporary) throws IOException {
    FileChannel channel = FileChannel.open(temporary, READ, WRITE);
    channels.add(channel);
    return channel;
  }

  /** Gives the files their names, in the order of their creation. An exit waits for this. */
  public synchronized void commit() throws IOException {
    requireOpen();
    for (FileChannel channel : channels) {
      channel.close();
    }
    List<Journal.Change> changes = new ArrayList<>();
    for (Path target : removed) {
      changes.add(change(target, randomId(), Journal.REMOVED));
    }
    for (Staged file : staged) {
      changes.add(change(file.target(), file.id(), Files.size(file.temporary())));
    }
    // Waiting for the disk is slow, and only a change that replaces a file can lose anything.
    boolean replaces = changes.stream().anyMatch(Journal.Change::replaces);
    for (Staged file : replaces ? staged : List.<Staged>of()) {
      try (FileChannel channel = FileChannel.open(file.temporary(), WRITE)) {
        channel.force(false);
      }
      if (file.permissions() != null) {
        Files.setPosixFilePermissions(file.temporary(), file.permissions());
      }
    }
    boolean isDone = staged.size() == 1 && removed.isEmpty() && renameAtOnce(staged.get(0));
    if (!isDone && !changes.isEmpty()) {
      Journal.apply(topFolder(changes), changes, Files::move);
    }
    leftovers.removeIf(Files::isDirectory);
    discard();
  }

  /**
   * Returns false where Windows refuses since the target is open, as an input that is replaced is.
   * That file can still be moved aside, as the journal does.
   */
  private static boolean renameAtOnce(Staged file) throws IOException {
    try {
      Files.move(file.temporary(), file.target(), ATOMIC_MOVE);
      return true;
    } catch (AccessDeniedException e) {
      if (Platform.isWindows()) {
        return false;
      }
      throw e;
    }
  }

  /** On Windows a new file gets its folder's rights, which may be wider than the old file's. */
  private static void copyAccessList(Path from, Path to) throws IOException {
    AclFileAttributeView old = Files.getFileAttributeView(from, AclFileAttributeView.class);
    AclFileAttributeView fresh = Files.getFileAttributeView(to, AclFileAttributeView.class);
    if (old != null && fresh != null && !old.getAcl().equals(fresh.getAcl())) {
      fresh.setAcl(old.getAcl());
    }
  }

  private static Journal.Change change(Path target, String id, long size) throws IOException {
    if (Files.isDirectory(target, NOFOLLOW_LINKS)) {
      throw new FileSystemException(target.toString(), null, "is not a regular file");
    }
    return new Journal.Change(
        target.toAbsolutePath(), id, Files.exists(target, NOFOLLOW_LINKS), size);
  }

  private static Path topFolder(List<Journal.Change> changes) {
    return changes.stream()
        .map(change -> change.target().resolveSibling(""))
        .min(Comparator.comparingInt(Path::getNameCount))
        .orElseThrow();
  }

  private void requireOpen() throws IOException {
    if (ended) {
      throw new IOException("the output was already committed or discarded");
    }
  }

  /** Deletes without closing, so that threads that still write see no error before the exit. */
  private synchronized void discard() {
    ended = true;
    while (!leftovers.isEmpty()) {
      Path path = leftovers.pop();
      try {
        Files.deleteIfExists(path);
      } catch (IOException e) {
        System.getLogger(StagedFiles.class.getName())
            .log(System.Logger.Level.WARNING, "cannot delete " + path, e);
      }
    }
  }

  /** Deletes the files unless they were committed. Closing twice is harmless. */
  @Override
  public synchronized void close() throws IOException {
    // First, since on Windows a deleted file stays in its folder while it is open.
    try {
      for (FileChannel channel : channels) {
        channel.close();
      }
    } finally {
      discard();
      try {
        Runtime.getRuntime().removeShutdownHook(onExit);
      } catch (IllegalStateException exiting) {
        // The hook has nothing left to do.
      }
    }
  }
}
