#include "base/environment.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/error.h"
#include "base/system.h"

namespace narrowcast {

std::optional<std::string> environment_text(const char* name) {
  const std::string value = os::read_variable(name).value_or("");
  constexpr const char* kSpaces = " \t\r\n";
  const size_t first = value.find_first_not_of(kSpaces);
  if (first == std::string::npos) return std::nullopt;
  return value.substr(first, value.find_last_not_of(kSpaces) - first + 1);
}

std::optional<std::string> environment_choice(const char* name) {
  auto value = environment_text(name);
  if (value) {
    std::transform(value->begin(), value->end(), value->begin(),
                   [](unsigned char letter) { return std::tolower(letter); });
  }
  return value;
}

std::optional<int64_t> environment_integer(const char* name, int64_t lowest, int64_t highest) {
  const auto value = environment_text(name);
  if (!value) return std::nullopt;
  int64_t number = 0;
  const char* end = value->data() + value->size();
  const auto parsed = std::from_chars(value->data(), end, number);
  if (parsed.ec != std::errc() || parsed.ptr != end || number < lowest || number > highest) {
    fail(NCAST_INVALID_ARGUMENT, name, " is \"", *value, "\", but must be a whole number from ",
         lowest, " to ", highest);
  }
  return number;
}

}  // namespace narrowcast
