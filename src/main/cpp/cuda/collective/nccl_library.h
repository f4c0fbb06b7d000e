#pragma once

#include "base/nccl_library.h"
