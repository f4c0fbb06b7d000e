/** Keeps numbers narrow in memory and on the wire, and adds them up wide. */
module org.narrowcast {
  requires com.google.gson;
  requires org.bytedeco.javacpp;
  requires static transitive org.jspecify;

  exports org.narrowcast;
  exports org.narrowcast.collective;
  exports org.narrowcast.io;

  opens org.narrowcast.internal to
      org.bytedeco.javacpp;
}
