#pragma once

#include "backend/backend.h"

namespace narrowcast::cpu {

Backend& backend();

}  // namespace narrowcast::cpu
