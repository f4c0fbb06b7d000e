#pragma once

#include <sys/socket.h>

#include <string>
#include <vector>

namespace narrowcast::os {

/// A host and a port as people write them: "node-a:29500" or "[::1]:29500".
struct Endpoint {
  std::string host;
  int port = 0;

  /// Throws NCAST_INVALID_ARGUMENT unless `text` has both parts.
  static Endpoint parse(const std::string& text);

  /// Whether the host is a name that other machines may resolve differently.
  bool has_host_name() const;

  std::string to_string() const;
};

/// Where a socket is: IPv4, IPv6, or a name in Linux's abstract namespace, which needs no file.
class Address {
 public:
  static Address abstract(const std::string& name);

  /// Returns at least one address, or throws NCAST_COLLECTIVE_FAILED.
  static std::vector<Address> resolve(const Endpoint& endpoint);

  static Address of_socket(int socket);
  static Address of_peer(int socket);

  bool is_abstract() const { return family() == AF_UNIX; }
  bool is_loopback() const;
  bool is_wildcard() const;

  /// Whether only this host can reach it.
  bool is_private() const { return is_abstract() || is_loopback(); }

  /// The address of the same family and port that stands for every interface.
  Address wildcard() const;

  Endpoint endpoint() const;
  std::string to_string() const;

  int family() const { return storage_.ss_family; }
  const sockaddr* raw() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t length() const { return length_; }

 private:
  template <class Raw>
  const Raw& as() const {
    return reinterpret_cast<const Raw&>(storage_);
  }

  sockaddr_storage storage_{};
  socklen_t length_ = sizeof storage_;
};

}  // namespace narrowcast::os
