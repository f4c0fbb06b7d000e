package org.narrowcast.internal;

import java.lang.System.Logger.Level;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.lang.ref.Cleaner;
import java.lang.ref.PhantomReference;
import java.lang.ref.WeakReference;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Guards one native resource: it is released once, and never while a call uses it.
 *
 * <p>A resource that becomes unreachable unclosed is released by a cleaner. With {@code
 * -Dnarrowcast.leakCheck=true} that is logged, with the place where it was created.
 */
public final class Handle {
  private static final int CLOSED = -1;
  private static final boolean CHECKS_LEAKS = Boolean.getBoolean("narrowcast.leakCheck");
  private static final VarHandle USERS = findUsers();

  /**
   * A cleaner's thread runs until the cleaner is collected. Only open handles keep this one, so the
   * thread ends even where something keeps a discarded class loader, as JavaCPP's own thread does.
   */
  private static volatile WeakReference<Cleaner> sharedCleaner = new WeakReference<>(null);

  private final Supplier<String> description;
  private final @Nullable BooleanSupplier isArenaOpen;
  private final Release release;
  private final Cleaner.Cleanable cleanable;
  private @Nullable Cleaner cleaner;
  private volatile int users;

  /**
   * Takes ownership of a resource. Neither argument may refer to the object that holds this handle,
   * or it would never become unreachable.
   */
  public Handle(Supplier<String> description, Runnable release) {
    this(description, release, null);
  }

  /** The same for memory that its arena may take away. Each use first asks {@code isArenaOpen}. */
  public Handle(
      Supplier<String> description, Runnable release, @Nullable BooleanSupplier isArenaOpen) {
    this.description = description;
    this.isArenaOpen = isArenaOpen;
    this.release = new Release(release, CHECKS_LEAKS ? new Throwable(description.get()) : null);
    this.cleaner = findCleaner();
    this.cleanable = cleaner.register(this, this.release);
  }

  /** Keeps the resource open until {@link #leave}, or throws if it is closed. */
  public void enter() {
    requireOpenArena();
    int seen;
    do {
      seen = users;
      if (seen == CLOSED) {
        throw closed();
      }
    } while (!USERS.compareAndSet(this, seen, seen + 1));
  }

  /** Ends one {@link #enter}, from any thread. */
  public void leave() {
    USERS.getAndAdd(this, -1);
  }

  /**
   * Puts off the release, but not the close, until the returned action has run, once and on any
   * thread. Call it between {@link #enter} and {@link #leave}.
   */
  public Runnable share() {
    release.owners.incrementAndGet();
    return release::letGo;
  }

  /**
   * Returns an action that, if this handle has been collected, releases the resource without
   * waiting for the cleaner. The action does not keep the handle reachable.
   */
  public Runnable reclaimer() {
    PhantomReference<Handle> owner = new PhantomReference<>(this, null);
    Runnable releaseOnce = release;
    return () -> {
      if (owner.refersTo(null)) {
        releaseOnce.run();
      }
    };
  }

  /** Throws if the resource is closed. */
  public void requireOpen() {
    if (users == CLOSED) {
      throw closed();
    }
    requireOpenArena();
  }

  /** Throws what {@link #close} would, if the resource is in use. */
  public void requireUnused() {
    if (users > 0) {
      throw inUse();
    }
  }

  /** Releases the resource if it is open. Throws, and leaves it open, if it is in use. */
  public void close() {
    int seen = (int) USERS.compareAndExchange(this, 0, CLOSED);
    if (seen > 0) {
      throw inUse();
    }
    if (seen == 0) {
      release.creation = null;
      cleaner = null;
      cleanable.clean();
    }
  }

  /** Returns what a use of the closed resource throws. */
  public IllegalStateException closed() {
    return new IllegalStateException(description.get() + " is closed");
  }

  private IllegalStateException inUse() {
    return new IllegalStateException(
        description.get() + " cannot be closed while a running call uses it; it is still open");
  }

  private void requireOpenArena() {
    if (isArenaOpen != null && !isArenaOpen.getAsBoolean()) {
      throw new IllegalStateException(
          description.get()
              + " wraps a buffer whose arena is closed; close the arena after the tensor");
    }
  }

  /** Threads that race here may each make one, which does no harm. */
  private static Cleaner findCleaner() {
    Cleaner found = sharedCleaner.get();
    if (found == null) {
      found = Cleaner.create();
      sharedCleaner = new WeakReference<>(found);
    }
    return found;
  }

  private static VarHandle findUsers() {
    try {
      return MethodHandles.lookup().findVarHandle(Handle.class, "users", int.class);
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("Handle.users", e);
    }
  }

  private static final class Release implements Runnable {
    private final Runnable action;
    final AtomicInteger owners = new AtomicInteger(1);
    volatile @Nullable Throwable creation;
    private boolean hasRun;

    Release(Runnable action, @Nullable Throwable creation) {
      this.action = action;
      this.creation = creation;
    }

    /** Synchronized, so that the second of two callers returns only when the release is done. */
    @Override
    public synchronized void run() {
      if (hasRun) {
        return;
      }
      hasRun = true;
      Throwable leaked = creation;
      if (leaked != null) {
        System.getLogger("org.narrowcast")
            .log(
                Level.WARNING,
                leaked.getMessage() + " was never closed; it was created at",
                leaked);
      }
      letGo();
    }

    void letGo() {
      if (owners.decrementAndGet() == 0) {
        action.run();
      }
    }
  }
}
