package org.narrowcast.internal;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.Closeable;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFileAttributeView;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Output files that appear whole or not at all. Each is written under a hidden name beside its
 * target, and renamed by {@link #commit}. Closing, or the JVM's exit, deletes what is left.
 */
public final class StagedFiles implements Closeable {
  private record Staged(FileChannel channel, Path temporary, Path target) {}

  private final List<Staged> staged = new ArrayList<>();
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

  /** Makes a folder if there is none; it stays only if the files are committed. */
  public synchronized void createFolder(Path folder) throws IOException {
    requireOpen();
    if (!Files.isDirectory(folder)) {
      requireFolderOf(folder);
      if (Files.exists(folder)) {
        throw new FileSystemException(folder.toString(), null, "is a file, not a folder");
      }
      leftovers.push(Files.createDirectory(folder));
    }
  }

  /** Returns an empty file that will replace {@code target}: a link itself, not what it names. */
  public synchronized FileChannel create(Path target) throws IOException {
    boolean replaces = Files.exists(target);
    if (replaces && !Files.isRegularFile(target)) {
      throw new FileSystemException(target.toString(), null, "is not a regular file");
    }
    if (replaces && !Files.isWritable(target)) {
      throw new AccessDeniedException(target.toString());
    }
    Path temporary = temporaryBeside(target);
    FileChannel channel = open(temporary);
    PosixFileAttributeView old = Files.getFileAttributeView(target, PosixFileAttributeView.class);
    if (replaces && old != null) {
      Files.setPosixFilePermissions(temporary, old.readAttributes().permissions());
    }
    staged.add(new Staged(channel, temporary, target));
    return channel;
  }

  /** Returns an empty file on the disk of {@code target} that is never committed. */
  public synchronized FileChannel createScratch(Path target) throws IOException {
    return open(temporaryBeside(target));
  }

  /** Returns the file that a link names, so that writing goes through the link as cp's does. */
  public static Path followLink(Path path) throws IOException {
    return Files.isSymbolicLink(path) && Files.isRegularFile(path) ? path.toRealPath() : path;
  }

  private Path temporaryBeside(Path target) throws IOException {
    requireOpen();
    if (!Files.isWritable(requireFolderOf(target))) {
      throw new AccessDeniedException(target.toString(), null, "its folder is not writable");
    }
    String random = Long.toHexString(ThreadLocalRandom.current().nextLong());
    return target.resolveSibling(".narrowcast-" + random + ".tmp");
  }

  private static Path requireFolderOf(Path path) throws IOException {
    Path folder = path.toAbsolutePath().resolveSibling("");
    if (!Files.isDirectory(folder)) {
      throw new FileSystemException(path.toString(), null, "its folder does not exist");
    }
    return folder;
  }

  private FileChannel open(Path temporary) throws IOException {
    FileChannel channel = FileChannel.open(temporary, CREATE_NEW, READ, WRITE);
    channels.add(channel);
    leftovers.push(temporary);
    return channel;
  }

  /** Gives the files their names, in the order of their creation. An exit waits for this. */
  public synchronized void commit() throws IOException {
    requireOpen();
    for (Staged file : staged) {
      // Waiting for the disk is slow, and only a file that replaces another can lose anything.
      if (Files.exists(file.target())) {
        file.channel().force(false);
      }
      file.channel().close();
    }
    for (Staged file : staged) {
      Files.move(file.temporary(), file.target(), ATOMIC_MOVE);
    }
    leftovers.removeIf(Files::isDirectory);
    discard();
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

  @Override
  public synchronized void close() throws IOException {
    discard();
    try {
      Runtime.getRuntime().removeShutdownHook(onExit);
    } catch (IllegalStateException exiting) {
      // The hook has nothing left to do.
    }
    for (FileChannel channel : channels) {
      channel.close();
    }
  }
}
