#pragma once

#include <cstddef>
#include <cstdint>

#include "exec/signature.h"

/// The device memory that ranks on one host show each other, and what a kernel knows of them.
///
/// Block b of a kernel talks only to block b of its peers' kernels, through flags and scratch that
/// are that block's alone. Its counters live on the device, so a captured kernel can be replayed.
namespace narrowcast::cuda {

using collective::Signature;

/// More ranks than this go through NCCL.
constexpr int kMostPeers = 16;
constexpr int kMostBlocks = 64;
constexpr int kMostPacketBlocks = 32;
constexpr int kMostPipes = 8;

constexpr int kCollectiveThreads = 512;
constexpr int kCollectiveBlocksPerSm = 2;

/// What a block takes in from all ranks in one round of packets.
constexpr int kPacketRoundBytes = 32 << 10;

/// A rank's buffers, at the addresses that the reader of this struct can use.
struct Buffers {
  const std::byte* input;
  std::byte* output;
};

/// One block's state.
struct alignas(128) Lane {
  /// From each peer: its call's hash above its count of steps. Steps use the two rows in turn.
  uint64_t flags[2][kMostPeers];
  /// From each peer, in a zero-copy call.
  Buffers buffers[kMostPeers];
  uint32_t steps;
  uint32_t packet_rounds;
  /// The call in progress, for a peer that disagrees with it to quote.
  alignas(16) Signature call;
};

/// This rank's end of a queue to one peer, and of one from it. Each holds two pieces.
struct alignas(128) Pipe {
  uint64_t sent;
  uint64_t received;
  // The peer writes these.
  uint64_t sent_by_peer;
  uint64_t received_by_peer;
  Signature calls[2];
};

struct Window {
  struct Header {
    /// Set by the first wait that gives up. Every later kernel then returns at once.
    uint32_t has_failed;
    Lane lanes[kMostBlocks];
    Pipe pipes[kMostPeers][kMostPipes];
  } header;
  /// Two turns of offers and results, at twice their payload. Only packets are ever written here,
  /// so that no data can pass for a flag.
  alignas(256) std::byte packets[kMostPacketBlocks][2][2][2 * kPacketRoundBytes];
  std::byte scratch[32 << 20];
  std::byte pipe_data[8 << 20];
};

enum class Fault : uint32_t { kNone, kStopped, kPeerLeft, kTimeout, kDisagreement };

/// Host memory, by which the host stops a kernel's waits and a kernel says why it gave up.
struct Status {
  // The host writes these.
  uint32_t must_stop;
  uint32_t has_left[kMostPeers];
  // A kernel writes these, and `fault` last.
  int32_t peer;
  Signature call;
  Signature peer_call;
  Fault fault;
};

/// The ranks, as a kernel sees them. All but `rank` and the addresses is the same on every rank.
struct DeviceComm {
  Window* windows[kMostPeers];
  Status* status;
  uint64_t timeout_nanoseconds;
  int32_t rank;
  int32_t size;
  /// The most that a kernel may have, so that all that share a GPU are resident together.
  int32_t blocks;
  /// A block's scratch is two turns of offers and results, with one slot for each rank.
  int32_t slot_bytes;
  int32_t pipes;
  int32_t pipe_slot_bytes;
};

}  // namespace narrowcast::cuda
