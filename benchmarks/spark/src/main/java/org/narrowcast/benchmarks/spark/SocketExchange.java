package org.narrowcast.benchmarks.spark;

import java.io.Closeable;
import java.io.EOFException;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import org.narrowcast.collective.Communicator;

/** The peer in plain Java: two tasks on one host swap their arrays over a socket, and add. */
final class SocketExchange implements Closeable {
  private static final int PIECE = 1 << 16;

  private final SocketChannel socket;
  private final ByteBuffer outgoing = newBuffer();
  private final ByteBuffer incoming = newBuffer();
  private final FloatBuffer outgoingFloats = outgoing.asFloatBuffer();
  private final FloatBuffer incomingFloats = incoming.asFloatBuffer();
  private final float[] theirs = new float[PIECE];

  /** Uses the communicator only to pass the port. */
  SocketExchange(Communicator world) throws IOException {
    InetAddress loopback = InetAddress.getLoopbackAddress();
    try (var server = ServerSocketChannel.open().bind(new InetSocketAddress(loopback, 0))) {
      int port = (int) world.allGather(server.socket().getLocalPort())[0];
      socket =
          world.rank() == 0
              ? server.accept()
              : SocketChannel.open(new InetSocketAddress(loopback, port));
    }
    socket.setOption(StandardSocketOptions.TCP_NODELAY, true).configureBlocking(false);
  }

  /** Works in pieces that stay in the cache. The length is a multiple of a piece. */
  void sum(float[] values) throws IOException {
    for (int start = 0; start < values.length; start += PIECE) {
      outgoingFloats.put(0, values, start, PIECE);
      swap();
      incomingFloats.get(0, theirs);
      for (int i = 0; i < PIECE; i++) {
        values[start + i] += theirs[i];
      }
    }
  }

  @SuppressWarnings("ThreadPriorityCheck") // Spinning would be unfair if the tasks share a core.
  private void swap() throws IOException {
    outgoing.clear();
    incoming.clear();
    while (outgoing.hasRemaining() || incoming.hasRemaining()) {
      int written = outgoing.hasRemaining() ? socket.write(outgoing) : 0;
      int read = socket.read(incoming);
      if (read < 0) {
        throw new EOFException("the other task left");
      }
      if (written + read == 0) {
        Thread.yield();
      }
    }
  }

  private static ByteBuffer newBuffer() {
    return ByteBuffer.allocateDirect(PIECE * Float.BYTES).order(ByteOrder.nativeOrder());
  }

  @Override
  public void close() throws IOException {
    socket.close();
  }
}
