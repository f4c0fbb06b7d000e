package org.narrowcast.cli.inspect;

import com.google.gson.stream.JsonWriter;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.Map;
import org.narrowcast.cli.pieces.Deviation;
import org.narrowcast.cli.pieces.Loss;
import org.narrowcast.cli.text.Text;

/**
 * Prints an inspection for scripts. Keys are only ever added; a number that is not finite is null.
 */
final class InspectionJson {
  private final JsonWriter json;

  private InspectionJson(JsonWriter json) {
    this.json = json;
  }

  static void print(Inspection inspection, PrintWriter out) throws IOException {
    StringWriter text = new StringWriter();
    try (JsonWriter json = new JsonWriter(text)) {
      json.setIndent("  ");
      new InspectionJson(json).write(inspection);
    }
    // What JSON allows raw in a string may still steer a terminal; its escape means the same.
    out.println(Text.printableLines(text.toString()));
  }

  private void write(Inspection inspection) throws IOException {
    json.beginObject().name("file").value(inspection.file().path().toString());
    json.name("metadata").beginObject();
    for (Map.Entry<String, String> item : inspection.file().metadata().entrySet()) {
      json.name(item.getKey()).value(item.getValue());
    }
    json.endObject().name("skipped").beginObject();
    for (Map.Entry<String, String> item : inspection.file().skipped().entrySet()) {
      json.name(item.getKey()).value(item.getValue());
    }
    json.endObject().name("tensors").beginArray();
    for (Inspection.Subject subject : inspection.subjects()) {
      write(subject);
    }
    json.endArray().name("candidates").beginArray();
    for (Candidate candidate : inspection.candidates()) {
      json.beginObject().name("format").value(candidate.format().toString());
      write(candidate.byteSize(), candidate.deviation());
      number("bits_per_value", candidate.bitsPerValue());
      json.name("worst_tensor").value(candidate.worst().name()).endObject();
    }
    json.endArray().name("best").beginObject();
    for (var best : Candidate.bestByBits(inspection.candidates()).entrySet()) {
      json.name(best.getKey().toString()).value(best.getValue().format().toString());
    }
    json.endObject().endObject();
  }

  private void write(Inspection.Subject subject) throws IOException {
    json.beginObject().name("name").value(subject.entry.name());
    json.name("type").value(subject.format).name("shape").beginArray();
    for (long dimension : subject.values.shape()) {
      json.value(dimension);
    }
    json.endArray().name("bytes").value(subject.entry.byteSize());
    if (subject.source != null) {
      Spread spread = subject.spread();
      number("min", spread.min());
      number("max", spread.max());
      json.name("zeros").value(spread.zeros());
      json.name("nan").value(spread.nans()).name("inf").value(spread.infinities());
    }
    if (subject.note != null) {
      json.name("note").value(subject.note);
    }
    json.name("candidates").beginArray();
    for (Trial trial : subject.trials) {
      json.beginObject().name("format").value(trial.format().toString());
      write(trial.byteSize(), trial.deviation());
      json.endObject();
    }
    json.endArray().endObject();
  }

  private void write(long bytes, Deviation deviation) throws IOException {
    Loss loss = deviation.loss();
    json.name("bytes").value(bytes).name("values").value(loss.values());
    number("relative_rms_error", deviation.relativeRms());
    json.name("clipped").value(loss.clipped()).name("flushed").value(loss.flushed());
    number("clipped_share", loss.share(loss.clipped()));
    number("flushed_share", loss.share(loss.flushed()));
  }

  private void number(String key, double value) throws IOException {
    if (Double.isFinite(value)) {
      json.name(key).value(value);
    } else {
      json.name(key).nullValue();
    }
  }
}
