#pragma once

#include <cstdint>
#include <memory>

#include "net/records.h"

namespace narrowcast::net {

/// Records that anybody on the way can read, and that carry CRC-32Cs against accidents.
///
/// The records of each direction are numbered, and the numbers go into the CRCs but do not travel.
/// Both ends must know the first ones, which should differ between directions and connections.
std::unique_ptr<Records> checksummed_records(uint64_t first_sent, uint64_t first_received);

}  // namespace narrowcast::net
