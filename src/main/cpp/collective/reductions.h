#pragma once

#include "collective/call.h"

/// The host's algorithms for allReduce, reduce and reduceScatter.
namespace narrowcast::collective {

/// One step: each input goes straight to every rank that needs its result.
void reduce_all_pairs(Call& call);

/// Two steps: each rank folds an even share, and sends the result to those that need it.
void reduce_scatter_then_gather(Call& call);

}  // namespace narrowcast::collective
