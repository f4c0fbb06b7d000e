#include "format/names.h"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <optional>
#include <sstream>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/system.h"

namespace narrowcast {
namespace {

constexpr const char* kTable =
#include "format/type_names.inc"
    ;

/// What may stand before a type's name, as `key_of` leaves it.
constexpr std::string_view kModules[] = {"torch.", "numpy.", "np.", "jnp.", "mldtypes.", "tl."};

/// Unicode's other spaces, which come with text that is copied from a web page.
constexpr std::string_view kWideSpaces[] = {"\u0085", "\u00a0", "\u1680", "\u180e", "\u2000",
                                            "\u2001", "\u2002", "\u2003", "\u2004", "\u2005",
                                            "\u2006", "\u2007", "\u2008", "\u2009", "\u200a",
                                            "\u2028", "\u2029", "\u202f", "\u205f", "\u3000"};

constexpr std::pair<std::string_view, Scheme> kNamedSchemes[] = {
    {"mxfp8", {kFormats[NCAST_FLOAT8_E4M3FN], ScaleRule::kPowerOfTwoUp, {1, 32}}},
    {"mxfp8-ocp", {kFormats[NCAST_FLOAT8_E4M3FN], ScaleRule::kPowerOfTwoDown, {1, 32}}},
    {"mxfp6-e2m3", {kFormats[NCAST_FLOAT6_E2M3FN], ScaleRule::kPowerOfTwoDown, {1, 32}}},
    {"mxfp6-e3m2", {kFormats[NCAST_FLOAT6_E3M2FN], ScaleRule::kPowerOfTwoDown, {1, 32}}},
    {"mxfp4", {kFormats[NCAST_FLOAT4_E2M1FN], ScaleRule::kPowerOfTwoDown, {1, 32}}},
    {"nvfp4", {kFormats[NCAST_FLOAT4_E2M1FN], ScaleRule::kTwoLevel, {1, 16}}},
};

/// Keeps every count of blocks, and a block's own count, far inside 64 bits.
constexpr int64_t kLongestSide = 999'999'999;

bool starts_with(std::string_view text, std::string_view prefix) {
  return text.substr(0, prefix.size()) == prefix;
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
}

/// In lower case, whatever the locale, and with a plain space for every kind of space.
std::string lowered(std::string_view name) {
  std::string plain(name);
  for (const std::string_view space : kWideSpaces) replace_all(plain, space, " ");
  for (char& letter : plain) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
    if (letter >= '\t' && letter <= '\r') letter = ' ';
  }
  return plain;
}

/// The form in which names are compared: without what people put between words.
std::string key_of(std::string_view name) {
  std::string key = lowered(name);
  const auto is_filler = [](char c) { return c == ' ' || c == '_' || c == '-'; };
  key.erase(std::remove_if(key.begin(), key.end(), is_filler), key.end());
  return key;
}

std::string_view without_module(std::string_view key) {
  for (const std::string_view module : kModules) {
    if (starts_with(key, module)) return key.substr(module.size());
  }
  return key;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

struct Spellings {
  std::unordered_map<std::string, const Format*> types_by_key;
  /// Each key with its first spelling, in the table's order.
  std::vector<std::pair<std::string, std::string>> listed;
};

const Format& type_of_row(std::string_view heading) {
  const int digits = os::long_double_digits();
  for (int skipped = digits == 64 ? 0 : digits == 113 ? 1 : 2; skipped > 0; --skipped) {
    if (const size_t bar = heading.find('|'); bar != heading.npos) heading.remove_prefix(bar + 1);
  }
  heading = heading.substr(0, heading.find('|'));
  for (const Format& format : kFormats) {
    if (heading == name_of(format)) return format;
  }
  fail(NCAST_INTERNAL_ERROR, "the table of spellings has a row for ", heading,
       ", which is no type");
}

const Spellings& spellings() {
  // Never destroyed: other threads may still call while the process exits.
  static const Spellings* const all = [] {
    Spellings read;
    std::istringstream table(kTable);
    const Format* type = nullptr;
    for (std::string word; table >> word;) {
      if (word.back() == ':') {
        type = &type_of_row(word.substr(0, word.size() - 1));
      } else if (read.types_by_key.emplace(key_of(word), type).second) {
        read.listed.emplace_back(key_of(word), word);
      }
    }
    return new Spellings(std::move(read));
  }();
  return *all;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min(replaced, std::min(row[j], row[j + 1]) + 1);
    }
  }
  return row.back();
}

void append_listed(std::string& list, std::string_view item) {
  list.append(list.empty() ? "" : ", ").append(item);
}

template <class Predicate>
std::string names_of_types(Predicate is_wanted) {
  std::string names;
  for (const Format& format : kFormats) {
    if (is_wanted(format)) append_listed(names, name_of(format));
  }
  return names;
}

/// Empty if no spelling is near.
std::string nearest_names(std::string_view key) {
  constexpr size_t kLongestToCorrect = 64;
  constexpr size_t kMostNames = 3;
  const std::string_view typo = key.substr(0, kLongestToCorrect);
  const size_t reach = std::max<size_t>(typo.size() / 3, 1) + 1;
  const auto& listed = spellings().listed;
  std::vector<std::pair<size_t, size_t>> distances_and_places;
  for (size_t place = 0; place < listed.size(); ++place) {
    const size_t distance = edit_distance(typo, listed[place].first);
    if (distance <= reach) distances_and_places.emplace_back(distance, place);
  }
  std::sort(distances_and_places.begin(), distances_and_places.end());
  distances_and_places.resize(std::min(distances_and_places.size(), kMostNames));
  std::string names;
  for (const auto& near : distances_and_places) append_listed(names, listed[near.second].second);
  return names;
}

[[noreturn]] void refuse_type(std::string_view name, std::string_view key) {
  const auto is_any_float_of = [&](int bits) {
    return key == text("fp", bits) || key == text("f", bits) || key == text("float", bits);
  };
  if (is_any_float_of(8)) {
    fail(NCAST_INVALID_ARGUMENT, '"', name, "\" could be any of ",
         names_of_types([](const Format& format) { return format.is_float8(); }),
         "; name one (e4m3fn is the usual)");
  }
  if (is_any_float_of(6)) {
    fail(NCAST_INVALID_ARGUMENT, '"', name, "\" could be e2m3fn or e3m2fn; name one");
  }
  const std::string nearest = nearest_names(key);
  fail(NCAST_INVALID_ARGUMENT, "unknown type \"", name, "\"; ",
       nearest.empty() ? "the types are " + names_of_types([](const Format&) { return true; })
                       : "the nearest names are " + nearest);
}

template <class... Why>
[[noreturn]] void refuse_scheme(std::string_view name, const Why&... why) {
  std::string named;
  for (const auto& known : kNamedSchemes) append_listed(named, known.first);
  fail(NCAST_INVALID_ARGUMENT, '"', name, "\" is not a scheme: ", why...,
       ". Use TYPE/tensor, TYPE/row, TYPE/N or TYPE/RxC with an 8-bit float or int8 as TYPE; one "
       "of ",
       named, "; or a float type alone, for no scales");
}

std::optional<int64_t> parse_side(std::string_view digits) {
  digits = trimmed(digits);
  int64_t side = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, side);
  if (error != std::errc() || stop != end || side < 0 || side > kLongestSide) return std::nullopt;
  return side;
}

/// `typed` is what follows the slash in `name`.
Shape parse_block(std::string_view name, std::string_view typed) {
  std::string block(trimmed(lowered(typed)));
  if (block == "tensor") return {0, 0};
  if (block == "row") return {1, 0};
  replace_all(block, "\u00d7", "x");
  const size_t cross = block.find('x');
  const bool is_tile = cross != std::string::npos;
  const auto rows = is_tile ? parse_side(block.substr(0, cross)) : 1;
  const auto columns = parse_side(block.substr(is_tile ? cross + 1 : 0));
  if (!rows || !columns) refuse_scheme(name, '"', block, "\" is not a block");
  if (*rows == 0 || *columns == 0) refuse_scheme(name, "a block cannot be empty");
  return {*rows, *columns};
}

bool takes_float32_scales(const Format& code) { return code.is_float8() || code.id == NCAST_INT8; }

}  // namespace

const Format& parse_type(std::string_view name) {
  const auto& types = spellings().types_by_key;
  const std::string key = key_of(name);
  const std::string bare(without_module(key));
  for (const std::string& tried : {key, bare}) {
    if (const auto found = types.find(tried); found != types.end()) return *found->second;
  }
  refuse_type(name, bare);
}

Scheme parse_scheme(std::string_view name) {
  if (const size_t slash = name.find('/'); slash != std::string_view::npos) {
    const Format& code = parse_type(trimmed(name.substr(0, slash)));
    if (!takes_float32_scales(code)) refuse_scheme(name, name_of(code), " takes no float32 scales");
    return {code, ScaleRule::kFloat32, parse_block(name, name.substr(slash + 1))};
  }
  const std::string key = key_of(name);
  if (starts_with(key, "mx") || starts_with(key, "nv")) {
    for (const auto& [known, scheme] : kNamedSchemes) {
      if (key == key_of(known)) return scheme;
    }
    refuse_scheme(name, "it is neither nvfp4 nor one of the MX formats");
  }
  const Format& type = parse_type(name);
  if (!type.is_float() || type.bits > 64) {
    refuse_scheme(name, "without scales the type must be a float of at most 64 bits");
  }
  return Scheme::plain(type);
}

std::string name_of(const Scheme& scheme) {
  const auto [rows, columns] = scheme.block;
  for (const auto& [name, named] : kNamedSchemes) {
    if (named.code.id == scheme.code.id && named.rule == scheme.rule && named.block.rows == rows &&
        named.block.columns == columns) {
      return std::string(name);
    }
  }
  const char* code = name_of(scheme.code);
  if (!scheme.is_scaled()) return code;
  if (scheme.rule == ScaleRule::kFloat32 && takes_float32_scales(scheme.code)) {
    if (columns == 0 && rows <= 1) return text(code, rows == 0 ? "/tensor" : "/row");
    if (columns > 0 && rows == 1) return code + ("/" + std::to_string(columns));
    if (columns > 0 && rows > 1) {
      return code + ("/" + std::to_string(rows) + "x" + std::to_string(columns));
    }
  }
  fail(NCAST_INVALID_ARGUMENT, "no name stands for ", code, " in blocks of ", rows, " by ", columns,
       " with the scale rule ", static_cast<int>(scheme.rule));
}

}  // namespace narrowcast
