#pragma once

#include <vector>

#include "collective/call.h"

/// The host's algorithms for calls that only move bytes.
namespace narrowcast::collective {

/// One step: each share goes straight to every rank that needs it.
void move_all_pairs(Call& call);

/// A broadcast that passes from rank to rank in pieces, so that the root sends it only once.
void broadcast_along_chain(Call& call);

/// Runs sends and receives together. Those that this rank has with itself must pair up.
void run_transfers(transport::Mesh& mesh, Traffic& traffic, const std::vector<Transfer>& transfers);

}  // namespace narrowcast::collective
