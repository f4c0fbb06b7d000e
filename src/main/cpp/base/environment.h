#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace narrowcast {

/// The variable's value without surrounding spaces, or nothing if it is unset or empty.
std::optional<std::string> environment_text(const char* name);

/// The same in lower case, for a variable that names one of a few choices.
std::optional<std::string> environment_choice(const char* name);

/// Throws NCAST_INVALID_ARGUMENT unless the variable is unset or a whole number in the range.
std::optional<int64_t> environment_integer(const char* name, int64_t lowest, int64_t highest);

}  // namespace narrowcast
