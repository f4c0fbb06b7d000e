package org.narrowcast.internal;

import java.lang.System.Logger.Level;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.lang.ref.Cleaner;
import java.util.concurrent.atomic.AtomicInteger;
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
  private static final Cleaner CLEANER = Cleaner.create();
  private static final VarHandle USERS = findUsers();

  private final Supplier<String> description;
  private final Release release;
  private final Cleaner.Cleanable cleanable;
  private volatile int users;

  /**
   * Takes ownership of a resource. Neither argument may refer to the object that holds this handle,
   * or it would never become unreachable.
   */
  public Handle(Supplier<String> description, Runnable release) {
    this.description = description;
    this.release = new Release(release, CHECKS_LEAKS ? new Throwable(description.get()) : null);
    this.cleanable = CLEANER.register(this, this.release);
  }

  /** Keeps the resource open until {@link #leave}, or throws if it is closed. */
  public void enter() {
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

  /** Throws if the resource is closed. */
  public void requireOpen() {
    if (users == CLOSED) {
      throw closed();
    }
  }

  /** Releases the resource if it is open. Throws, and leaves it open, if it is in use. */
  public void close() {
    int seen = (int) USERS.compareAndExchange(this, 0, CLOSED);
    if (seen > 0) {
      throw new IllegalStateException(
          description.get() + " cannot be closed while a running call uses it; it is still open");
    }
    if (seen == 0) {
      release.creation = null;
      cleanable.clean();
    }
  }

  private IllegalStateException closed() {
    return new IllegalStateException(description.get() + " is closed");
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

    Release(Runnable action, @Nullable Throwable creation) {
      this.action = action;
      this.creation = creation;
    }

    @Override
    public void run() {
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
