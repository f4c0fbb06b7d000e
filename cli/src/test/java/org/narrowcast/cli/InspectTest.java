package org.narrowcast.cli;

import static java.lang.Double.NEGATIVE_INFINITY;
import static java.lang.Double.NaN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.narrowcast.cli.Checkpoint.numbers;
import static org.narrowcast.cli.Checkpoint.spread;
import static org.narrowcast.cli.Checkpoint.values;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.IOException;
import java.nio.file.Path;
import javax.xml.parsers.DocumentBuilderFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.w3c.dom.Document;

class InspectTest {
  @TempDir Path folder;

  private Path save(Checkpoint checkpoint) throws IOException {
    return checkpoint.save(folder.resolve("in.safetensors"));
  }

  private static JsonObject json(Object... arguments) {
    return JsonParser.parseString(Run.of(arguments).succeeds()).getAsJsonObject();
  }

  private static JsonObject first(JsonObject parent, String array) {
    return parent.getAsJsonArray(array).get(0).getAsJsonObject();
  }

  @Test
  void listsRangesAndSpecialValuesWithScalesApplied() throws IOException {
    Path file =
        save(
            new Checkpoint()
                .with("x", "float16", numbers(NaN, NaN, NEGATIVE_INFINITY, -0.5, 65504))
                .with("none", "float32", numbers(), 0, 3)
                .with("w", "e4m3fn", numbers(1, 4), 1, 2)
                .with("w_scale", "float32", numbers(0.5)));
    assertThat(Run.of("inspect", file).succeeds().replaceAll(" +", " "))
        .contains(
            "x float16 [5] -0.5 65504 2 1",
            "none float32 [0, 3] - - 0 0",
            "w e4m3fn/tensor [1, 2] 0.5 2 0 0",
            "w_scale float32 [1] 0.5 0.5 0 0 scales w");
  }

  @Test
  void namesTheBestAtEachSize() throws IOException {
    Path file = save(new Checkpoint().with("x", "float32", numbers(0.0001, 1.125, 1000, 0)));
    String formats = "e4m3fn,e5m2,bf16,fp16";
    assertThat(Run.of("inspect", file, "--as", formats).succeeds().replaceAll(" +", " "))
        .contains(
            "e4m3fn 4 B 8.00 55.2% 25% 25% x",
            "16-bit codes: float16", "8-bit codes: e5m2 (2.4% error)");
    assertThat(json("inspect", file, "--as", formats, "--json").get("best").toString())
        .isEqualTo("{\"16\":\"float16\",\"8\":\"e5m2\"}");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "e4m3b15",
        "e4m3fn/tensor",
        "int8/128x128",
        "mxfp4",
        "nvfp4",
        "mxfp6-e2m3",
        "e3m2"
      })
  void foretellsTheErrorOfAConversion(String format) throws IOException {
    Path file = save(new Checkpoint().with("w", "float32", spread(600 * 500, 3), 600, 500));
    Path out = folder.resolve("out.safetensors");
    Run.of("convert", file, out, "--to", format).succeeds();
    Run.of("convert", out, out, "--to", "float64").succeeds();
    double[] before = values(file, "w");
    double[] after = values(out, "w");
    double error = 0;
    double total = 0;
    for (int i = 0; i < before.length; i++) {
      error += (after[i] - before[i]) * (after[i] - before[i]);
      total += before[i] * before[i];
    }
    JsonObject report = json("inspect", file, "--as", format + ",e5m2/7", "--json");
    assertThat(first(report, "candidates").get("relative_rms_error").getAsDouble())
        .isCloseTo(Math.sqrt(error / total), within(1e-9));
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "a path there cannot hold these names")
  void namesStayText() throws Exception {
    String name = "<script>&\"\u001b[2J\n\u009b\u202e\udb40\udc41\u6743";
    Path file =
        new Checkpoint()
            .with(name, "float32", numbers(0.1, 2))
            .save(folder.resolve("<b>&\u001b.safetensors"));
    Path plot = folder.resolve("plot.svg");
    String text = Run.of("inspect", file, "--plot", plot).succeeds();
    String json = Run.of("inspect", file, "--json").succeeds();
    assertThat(text).contains("<script>&\"\\u001b[2J\\u000a\\u009b\\u202e\\udb40\\udc41\u6743");
    assertThat(text + json).doesNotContain("\u001b", "\u009b", "\u202e");
    assertThat(
            first(JsonParser.parseString(json).getAsJsonObject(), "tensors")
                .get("name")
                .getAsString())
        .isEqualTo(name);
    Document svg = DocumentBuilderFactory.newInstance().newDocumentBuilder().parse(plot.toFile());
    assertThat(svg.getElementsByTagName("b").getLength()).isZero();
    assertThat(svg.getDocumentElement().getTextContent())
        .contains("<b>&\\u001b.safetensors", "e4m3b15");
  }

  @Test
  void plotsEvenZerosButNeverOverTheInput() throws IOException {
    Path file =
        save(new Checkpoint().with("x", "float32", numbers(0, 0)).with("n", "int8", numbers(1)));
    Path plot = folder.resolve("plot.svg");
    Run.of("inspect", file, "--plot", file).fails(2, ".svg");
    Run.of("inspect", file, "--plot", plot, "--only", "n").fails(1, "no picked tensor");
    assertThat(plot).doesNotExist();
    Run.of("inspect", file, "--plot", plot, "--as", "int8/row,float128,bool,complex32").succeeds();
    assertThat(plot).content().contains("2 zeros").doesNotContain("NaN", "Infinity");
  }
}
