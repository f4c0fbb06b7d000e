package org.narrowcast.collective;

import static java.util.Objects.requireNonNull;

import java.io.Serializable;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.narrowcast.internal.Abi;
import org.narrowcast.internal.Abi.ncast_rendezvous;
import org.narrowcast.internal.Call;
import org.narrowcast.internal.Handle;
import org.narrowcast.internal.NativeLibrary;

/**
 * Where ranks meet: an address, and a random token that each rank must prove it has.
 *
 * <pre>{@code
 * try (Rendezvous meeting = Rendezvous.create()) {
 *   String text = meeting.toString();   // give it to each rank, which then calls:
 *   Communicator.builder(Rendezvous.parse(text)).rank(r, n).open();
 * }
 * }</pre>
 *
 * <p>The instance that {@code create} returns listens until it is closed; a parsed or deserialized
 * copy only points to it. It serves one world after another, until a join fails. Communicators that
 * are open do not need it. Instances can be shared between threads.
 */
public final class Rendezvous implements AutoCloseable, Serializable {
  private static final long serialVersionUID = 1;
  private static final Pattern FORM = Pattern.compile(".*@[^@\\s]+:\\d{1,5}");

  /** {@code TOKEN@HOST:PORT}. */
  private final String text;

  private final transient @Nullable Handle listener;

  private Rendezvous(String text, @Nullable Handle listener) {
    this.text = text;
    this.listener = listener;
  }

  /** Starts a rendezvous on loopback, for ranks on this host. */
  public static Rendezvous create() {
    return listen(null, 0, null);
  }

  /**
   * Starts a rendezvous at a free port of {@code host}, a name or an address of this machine.
   *
   * @throws CollectiveException if it cannot listen there
   */
  public static Rendezvous create(String host) {
    return listen(requireNonNull(host, "host"), 0, null);
  }

  /**
   * Starts a rendezvous that ranks know by another address than it listens at, as behind NAT.
   *
   * @param bindHost where to listen; {@code 0.0.0.0} or {@code ::} is every interface
   * @param port 0 is any free port
   * @param advertisedHost what ranks should call
   * @throws CollectiveException if it cannot listen there
   */
  public static Rendezvous create(String bindHost, int port, String advertisedHost) {
    return listen(
        requireNonNull(bindHost, "bindHost"),
        port,
        requireNonNull(advertisedHost, "advertisedHost"));
  }

  /** Reads what {@link #toString} wrote. */
  public static Rendezvous parse(String text) {
    String stripped = text.strip();
    if (!FORM.matcher(stripped).matches()) {
      throw new IllegalArgumentException(
          "a rendezvous is TOKEN@HOST:PORT, as its toString() writes it, not \""
              + stripped.replaceFirst("(?s).*@", "...@")
              + "\"");
    }
    return new Rendezvous(stripped, null);
  }

  /** Returns {@code host:port}, the value for {@code NARROWCAST_RENDEZVOUS}. */
  public String address() {
    return text.substring(text.lastIndexOf('@') + 1);
  }

  /** Returns the secret, the value for {@code NARROWCAST_TOKEN}. */
  public String token() {
    return text.substring(0, text.lastIndexOf('@'));
  }

  /** Stops listening, which fails the joins in progress. On a copy it does nothing. */
  @Override
  public void close() {
    if (listener != null) {
      listener.close();
    }
  }

  /** Returns {@code TOKEN@HOST:PORT}. Whoever has it can join, so keep it out of logs. */
  @Override
  public String toString() {
    return text;
  }

  private Object readResolve() {
    return parse(String.valueOf(text));
  }

  private static Rendezvous listen(@Nullable String bind, int port, @Nullable String advertised) {
    try (Call call = Call.begin();
        NativeValues values = new NativeValues()) {
      ncast_rendezvous opened = new ncast_rendezvous();
      Call.check(
          Abi.ncast_rendezvous_open(
              CollectiveStructs.rendezvous(call, values.text(bind), port, values.text(advertised)),
              opened));
      return new Rendezvous(
          NativeLibrary.textAt(Abi.ncast_rendezvous_text(opened)),
          new Handle(() -> "a rendezvous", () -> Abi.ncast_rendezvous_close(opened)));
    }
  }
}
