package org.narrowcast.io;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.narrowcast.io.BadFileException.quote;

import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** ComfyUI states each layer's format as JSON, in a tensor of bytes or in the file's metadata. */
final class ComfyMarkers {
  static final String TENSOR = "comfy_quant";
  static final String METADATA_KEY = "_quantization_metadata";

  /** The tensor whose presence switches ComfyUI's first convention on. */
  static final String SCALED_FP8 = "scaled_fp8";

  private static final String LAYERS = "layers";
  private static final int MAX_MARKER_BYTES = 1 << 16;

  private final Settings document;

  record Marker(String format, boolean isRotated) {
    static Marker of(Settings layer) {
      return new Marker(
          layer.text("format"),
          layer.isTrue("convrot") || layer.object("params").isTrue("convrot"));
    }
  }

  private ComfyMarkers(Settings document) {
    this.document = document;
  }

  static ComfyMarkers in(Path path, Map<String, String> metadata) throws IOException {
    String text = metadata.getOrDefault(METADATA_KEY, "{}");
    return new ComfyMarkers(Settings.parse(path, "the metadata " + quote(METADATA_KEY), text));
  }

  static Marker read(Path path, TensorEntry marker, ByteSource bytes) throws IOException {
    String role = "the marker " + quote(marker.name());
    if (marker.byteSize() > MAX_MARKER_BYTES) {
      throw new BadFileException(path, role + " is over " + MAX_MARKER_BYTES + " bytes");
    }
    String text = new String(bytes.read(0, (int) marker.byteSize()), UTF_8);
    return Marker.of(Settings.parse(path, role, text));
  }

  /** {@code module} ends with a dot. */
  @Nullable Marker of(String module) {
    String key = keyOf(module);
    if (key == null) {
      return null;
    }
    Settings layers = document.object(LAYERS);
    return layers.text(key).isEmpty()
        ? Marker.of(layers.object(key))
        : new Marker(layers.text(key), false);
  }

  /** The metadata may lack a prefix that the tensors have, such as {@code model.}. */
  private @Nullable String keyOf(String module) {
    Settings layers = document.object(LAYERS);
    for (int start = 0; module.indexOf('.', start) >= 0; start = module.indexOf('.', start) + 1) {
      String key = module.substring(start, module.length() - 1);
      if (layers.has(key)) {
        return key;
      }
    }
    return null;
  }

  /** Returns what makes the metadata of {@code source} true of a file of {@code entries}. */
  static UnaryOperator<Map<String, String>> updateFor(TensorFile source, List<TensorEntry> entries)
      throws IOException {
    if (!source.metadata().containsKey(METADATA_KEY)) {
      return UnaryOperator.identity();
    }
    ComfyMarkers markers = source.descriptions().comfyMarkers();
    Settings layers = markers.document.object(LAYERS);
    Map<String, TensorEntry> written = new HashMap<>();
    entries.forEach(entry -> written.put(entry.name(), entry));
    Map<String, @Nullable Object> kept = new LinkedHashMap<>();
    for (LogicalTensor tensor : source.tensors()) {
      String key = markers.keyOf(TensorNames.module(tensor.name()));
      if (key != null
          && TensorNames.leaf(tensor.name()).equals("weight")
          && tensor.stored().stream().allMatch(part -> part.isSameAs(written.get(part.name())))) {
        kept.put(key, layers.members().get(key));
      }
    }
    String text = markers.document.with(LAYERS, kept).toJson();
    return metadata -> {
      Map<String, String> updated = new LinkedHashMap<>(metadata);
      if (kept.size() < layers.members().size()) {
        updated.computeIfPresent(METADATA_KEY, (key, old) -> kept.isEmpty() ? null : text);
      }
      return updated;
    };
  }
}
