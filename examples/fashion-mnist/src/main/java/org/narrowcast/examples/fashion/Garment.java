package org.narrowcast.examples.fashion;

import java.io.DataInputStream;
import java.io.IOException;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.GZIPInputStream;

/** A labelled picture from Fashion-MNIST (Xiao, Rasul and Vollgraf, Zalando Research; MIT). */
final class Garment implements Serializable {
  private static final long serialVersionUID = 1;
  static final int PIXELS = 28 * 28;
  static final int CLASSES = 10;

  final byte[] pixels = new byte[PIXELS];
  final int label;

  private Garment(int label) {
    this.label = label;
  }

  /** Reads the IDX files of the part {@code train} or {@code t10k}. */
  static List<Garment> read(Path folder, String part) throws IOException {
    try (DataInputStream images = open(folder.resolve(part + "-images-idx3-ubyte.gz"));
        DataInputStream labels = open(folder.resolve(part + "-labels-idx1-ubyte.gz"))) {
      images.skipNBytes(4 * Integer.BYTES);
      labels.skipNBytes(Integer.BYTES);
      List<Garment> garments = new ArrayList<>();
      for (int left = labels.readInt(); left > 0; left--) {
        Garment garment = new Garment(labels.readUnsignedByte());
        images.readFully(garment.pixels);
        garments.add(garment);
      }
      return garments;
    }
  }

  private static DataInputStream open(Path file) throws IOException {
    if (!Files.exists(file)) {
      throw new IOException(
          file + " is missing; install dataset-fashion-mnist, or name its folder with --data");
    }
    return new DataInputStream(new GZIPInputStream(Files.newInputStream(file)));
  }
}
