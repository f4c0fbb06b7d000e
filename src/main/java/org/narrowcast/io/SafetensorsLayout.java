package org.narrowcast.io;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.narrowcast.io.BadFileException.quote;

import com.google.gson.stream.JsonWriter;
import java.io.IOException;
import java.io.StringWriter;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Lays out one safetensors file. */
final class SafetensorsLayout {
  private SafetensorsLayout() {}

  static Layout of(Path path, List<TensorEntry> entries, Map<String, String> metadata)
      throws IOException {
    // Readers that map the file need aligned elements, so the widest come first.
    List<TensorEntry> widestFirst = new ArrayList<>(entries);
    widestFirst.sort(Comparator.comparingInt(TensorEntry::elementBytes).reversed());
    Map<String, Long> offsets = new HashMap<>();
    long end = 0;
    for (TensorEntry entry : widestFirst) {
      offsets.put(entry.name(), end);
      end += entry.byteSize();
    }
    ByteBuffer header = frame(path, json(path, entries, offsets, annotate(metadata, entries)));
    List<Layout.Slot> slots = new ArrayList<>();
    for (TensorEntry entry : entries) {
      slots.add(new Layout.Slot(header.limit() + offsetOf(entry, offsets), entry));
    }
    return new Layout(List.of(new Layout.Header(0, header)), slots);
  }

  private static long offsetOf(TensorEntry entry, Map<String, Long> offsets) {
    return Objects.requireNonNull(offsets.get(entry.name()));
  }

  private static Map<String, String> annotate(
      Map<String, String> metadata, List<TensorEntry> entries) {
    Map<String, String> all = new LinkedHashMap<>(metadata);
    all.keySet().removeIf(SafetensorsTypes::isReserved);
    for (TensorEntry entry : entries) {
      if (SafetensorsTypes.dtypeOf(entry).isEmpty()) {
        all.put(SafetensorsTypes.TYPE_KEY + entry.name(), entry.typeName());
        if (entry.bits() != 8) {
          all.put(SafetensorsTypes.SHAPE_KEY + entry.name(), Arrays.toString(entry.shape()));
        }
      }
      if (entry.scheme() != null) {
        all.put(SafetensorsTypes.SCHEME_KEY + entry.name(), entry.scheme());
      }
    }
    return all;
  }

  private static String json(
      Path path, List<TensorEntry> entries, Map<String, Long> offsets, Map<String, String> metadata)
      throws IOException {
    StringWriter text = new StringWriter();
    JsonWriter json = new JsonWriter(text).beginObject();
    if (!metadata.isEmpty()) {
      json.name(SafetensorsTypes.METADATA).beginObject();
      for (Map.Entry<String, String> item : metadata.entrySet()) {
        json.name(item.getKey()).value(Objects.requireNonNull(item.getValue(), item.getKey()));
      }
      json.endObject();
    }
    for (TensorEntry entry : entries) {
      if (entry.name().equals(SafetensorsTypes.METADATA)) {
        throw new BadFileException(path, "safetensors reserves the name " + quote(entry.name()));
      }
      String dtype = SafetensorsTypes.dtypeOf(entry).orElse(null);
      boolean keepsShape = dtype != null || entry.bits() == 8;
      json.name(entry.name()).beginObject().name("dtype").value(dtype == null ? "U8" : dtype);
      long begin = offsetOf(entry, offsets);
      array(json.name("shape"), keepsShape ? entry.shape() : new long[] {entry.byteSize()});
      array(json.name("data_offsets"), begin, begin + entry.byteSize());
      json.endObject();
    }
    json.endObject().close();
    return text.toString();
  }

  private static void array(JsonWriter json, long... numbers) throws IOException {
    json.beginArray();
    for (long number : numbers) {
      json.value(number);
    }
    json.endArray();
  }

  /** Puts the length in front, and pads with spaces so that the data is aligned. */
  private static ByteBuffer frame(Path path, String json) throws IOException {
    if (!Json.isWellFormed(json)) {
      throw new BadFileException(path, "a name or the metadata is not valid Unicode");
    }
    byte[] text = json.getBytes(UTF_8);
    int length = (text.length + 7) & -8;
    if (length > Json.MAX_BYTES) {
      throw new BadFileException(path, "a header of " + length + " bytes is over 100 MB");
    }
    ByteBuffer header = ByteBuffer.allocate(Long.BYTES + length).order(ByteOrder.LITTLE_ENDIAN);
    Arrays.fill(header.array(), (byte) ' ');
    return header.putLong(length).put(text).rewind();
  }
}
