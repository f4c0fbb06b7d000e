package org.narrowcast.io;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.narrowcast.io.BadFileException.quote;

import com.google.gson.stream.JsonReader;
import com.google.gson.stream.JsonToken;
import com.google.gson.stream.MalformedJsonException;
import java.io.ByteArrayInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.math.BigDecimal;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Reads a JSON document of a known form as a stream, and stops at the first surprise. It uses only
 * what gson 2.2 has, since that is the version that Spark 3 puts on the class path.
 */
final class Json {
  /** The official safetensors reader's limit. */
  static final long MAX_BYTES = 100_000_000;

  private static final int MAX_DEPTH = 32;
  private static final int MAX_LOOSE_VALUES = 1_000_000;
  private static final Pattern PLACE = Pattern.compile(" at line \\d+ column \\d+");

  private final Path file;
  private final JsonReader reader;
  private boolean loose;
  private int looseValues;

  /** Reads the value of one member of an object. */
  interface Members {
    void read(Json json, String key) throws IOException;
  }

  private Json(Path file, JsonReader reader) {
    this.file = file;
    this.reader = reader;
  }

  /** Reads a document that is one object; {@code role} names it in messages ("the header"). */
  static void readObject(Path file, String role, ByteSource bytes, long length, Members members)
      throws IOException {
    read(file, role, bytes.stream(length), length, json -> json.object(role, members));
  }

  /**
   * Reads an object as Python or a person saved it, in {@link LooseJson}. The last of two members
   * with one name counts.
   */
  static void readLoose(Path file, String role, byte[] bytes, Members members) throws IOException {
    byte[] standard = LooseJson.toStandard(bytes);
    read(
        file,
        role,
        new ByteArrayInputStream(standard),
        standard.length,
        json -> {
          json.loose = true;
          json.object(role, members);
        });
  }

  private interface Document {
    void read(Json json) throws IOException;
  }

  private static void read(
      Path file, String role, InputStream bytes, long length, Document document)
      throws IOException {
    if (length == 0) {
      throw new BadFileException(file, role + " is empty");
    }
    JsonReader reader = new JsonReader(new InputStreamReader(bytes, UTF_8.newDecoder()));
    try (reader) {
      Json json = new Json(file, reader);
      document.read(json);
      json.expect(JsonToken.END_DOCUMENT, "what follows " + role);
    } catch (CharacterCodingException e) {
      throw new BadFileException(file, role + " is not UTF-8", e);
    } catch (EOFException e) {
      throw new BadFileException(file, role + " ends in the middle of its JSON", e);
    } catch (MalformedJsonException | NumberFormatException e) {
      Matcher place = PLACE.matcher(String.valueOf(e.getMessage()));
      throw new BadFileException(
          file, role + " is not valid JSON" + (place.find() ? place.group() : ""), e);
    }
  }

  void object(String role, Members members) throws IOException {
    expect(JsonToken.BEGIN_OBJECT, role);
    reader.beginObject();
    Set<String> keys = new HashSet<>();
    while (reader.hasNext()) {
      String key = wellFormed(reader.nextName());
      if (!keys.add(key) && !loose) {
        throw new BadFileException(file, role + " has a duplicate name, " + quote(key));
      }
      members.read(this, key);
    }
    reader.endObject();
  }

  String string(String role) throws IOException {
    expect(JsonToken.STRING, role);
    return wellFormed(reader.nextString());
  }

  long[] wholeNumbers(String role, int most) throws IOException {
    expect(JsonToken.BEGIN_ARRAY, role);
    reader.beginArray();
    LongStream.Builder numbers = LongStream.builder();
    for (int count = 0; reader.hasNext(); count++) {
      if (count == most) {
        throw new BadFileException(file, role + " has more than " + most + " numbers");
      }
      expect(JsonToken.NUMBER, "an item of " + role);
      String digits = reader.nextString();
      try {
        numbers.add(Long.parseLong(digits));
      } catch (NumberFormatException e) {
        throw new BadFileException(
            file, role + " has " + quote(digits) + ", which overflows or is not whole", e);
      }
    }
    reader.endArray();
    return numbers.build().toArray();
  }

  /** Consumes the next value if it is null. */
  boolean skipNull() throws IOException {
    boolean isNull = reader.peek() == JsonToken.NULL;
    if (isNull) {
      reader.nextNull();
    }
    return isNull;
  }

  /** Reads any value, as a map, a list, a string, a BigDecimal, a boolean or null. */
  @Nullable Object any() throws IOException {
    return any(0);
  }

  private @Nullable Object any(int depth) throws IOException {
    if (depth > MAX_DEPTH) {
      throw new BadFileException(file, "its JSON is nested more than " + MAX_DEPTH + " deep");
    }
    if (++looseValues > MAX_LOOSE_VALUES) {
      throw new BadFileException(
          file, "its JSON has more than " + MAX_LOOSE_VALUES + " values that describe no tensor");
    }
    if (skipNull()) {
      return null;
    }
    return switch (reader.peek()) {
      case BEGIN_OBJECT -> {
        Map<String, @Nullable Object> members = new LinkedHashMap<>();
        object("an object", (json, key) -> members.put(key, any(depth + 1)));
        yield members;
      }
      case BEGIN_ARRAY -> {
        List<@Nullable Object> items = new ArrayList<>();
        reader.beginArray();
        while (reader.hasNext()) {
          items.add(any(depth + 1));
        }
        reader.endArray();
        yield items;
      }
      case NUMBER -> number(reader.nextString());
      case BOOLEAN -> reader.nextBoolean();
      default -> string("a value");
    };
  }

  private Number number(String digits) {
    Double notFinite = loose ? LooseJson.notFinite(digits) : null;
    return notFinite != null ? notFinite : new BigDecimal(digits);
  }

  private void expect(JsonToken wanted, String role) throws IOException {
    JsonToken found = reader.peek();
    if (found != wanted) {
      throw new BadFileException(
          file, role + " is a JSON " + describe(found) + ", not a JSON " + describe(wanted));
    }
  }

  private static String describe(JsonToken token) {
    return token.name().replace("BEGIN_", "").replace('_', ' ').toLowerCase(Locale.ROOT);
  }

  /** An escape can spell half of a surrogate pair, which could not be written back. */
  private String wellFormed(String text) throws IOException {
    if (!isWellFormed(text)) {
      throw new BadFileException(file, quote(text) + " is not valid Unicode");
    }
    return text;
  }

  static boolean isWellFormed(String text) {
    return text.codePoints().noneMatch(c -> Character.getType(c) == Character.SURROGATE);
  }
}
