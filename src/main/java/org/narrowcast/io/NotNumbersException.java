package org.narrowcast.io;

/** An array that is sound, but holds text, records, objects or dates. An archive may have some. */
final class NotNumbersException extends IllegalArgumentException {
  private static final long serialVersionUID = 1;

  NotNumbersException(String message) {
    super(message);
  }
}
