#pragma once

#include <string>
#include <string_view>

#include "format/scheme.h"

/// The one parser of the names of types and schemes. Each function throws NCAST_INVALID_ARGUMENT
/// with what would be accepted.
namespace narrowcast {

const Format& parse_type(std::string_view name);

Scheme parse_scheme(std::string_view name);

/// The name that `parse_scheme` reads as this scheme.
std::string name_of(const Scheme& scheme);

}  // namespace narrowcast
