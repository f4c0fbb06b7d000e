/** Keeps numbers narrow in memory and on the wire, and adds them up wide. */
@SuppressWarnings("module") // org.narrowcast.cuda is built later.
module org.narrowcast {
  requires com.google.gson;
  requires org.bytedeco.javacpp;
  requires static transitive org.jspecify;

  exports org.narrowcast;
  exports org.narrowcast.collective;
  exports org.narrowcast.io;
  exports org.narrowcast.internal to
      org.narrowcast.cuda;

  opens org.narrowcast.internal to
      org.bytedeco.javacpp;
}
