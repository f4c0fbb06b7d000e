#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "net/mesh.h"

/// The least that a call does with a mesh.
namespace narrowcast::net {

inline constexpr Tag kTag{std::byte{1}};

#define EXPECT_SAYS(message, words) EXPECT_PRED_FORMAT2(testing::IsSubstring, words, message)

template <class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

inline void send(Mesh& mesh, int peer, const std::vector<int>& values) {
  mesh.wait_until([&] {
    return (mesh.link(peer) != nullptr && mesh.link(peer)->can_send()) || mesh.stall(peer, kTag);
  });
  mesh.link(peer)->send({kTag, static_cast<uint32_t>(values.size() * sizeof(int))},
                        reinterpret_cast<const std::byte*>(values.data()));
}

inline std::vector<int> receive(Mesh& mesh, int peer) {
  std::vector<int> values;
  mesh.wait_until([&] {
    Link* link = mesh.link(peer);
    if (link == nullptr || link->peek() == nullptr) return mesh.stall(peer, kTag);
    values.resize(link->peek()->bytes / sizeof(int));
    return link->copy_payload(reinterpret_cast<std::byte*>(values.data())) ||
           mesh.stall(peer, kTag);
  });
  mesh.link(peer)->release();
  return values;
}

}  // namespace narrowcast::net
