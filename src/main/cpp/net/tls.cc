#include "net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>

#include "os/linux/openssl.h"

namespace narrowcast::net {

using os::openssl::require;

struct Tls::Library {
  static const Library& get() {
    static const Library library;
    return library;
  }

  Library() {
    os::openssl::start();
    require(OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr) == 1, "start");
    context = SSL_CTX_new(TLS_method());
    queues = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "narrowcast");
    require(context != nullptr && queues != nullptr &&
                SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) == 1 &&
                SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") == 1 &&
                SSL_CTX_set1_groups_list(context, "X25519") == 1,
            "set up TLS 1.3");
    SSL_CTX_set_psk_client_callback(context, offer_key);
    SSL_CTX_set_psk_server_callback(context, find_key);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_clear_options(context, SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    BIO_meth_set_write_ex(queues, write);
    BIO_meth_set_read_ex(queues, read);
    BIO_meth_set_ctrl(queues, control);
  }

  static Tls& owner_of(BIO* bio) { return *static_cast<Tls*>(BIO_get_data(bio)); }

  static unsigned find_key(SSL* ssl, const char* /*name*/, unsigned char* key, unsigned /*room*/) {
    const Digest& own = owner_of(SSL_get_rbio(ssl)).key_;
    std::copy(own.begin(), own.end(), key);
    return own.size();
  }

  static unsigned offer_key(SSL* ssl, const char* /*hint*/, char* name, unsigned name_room,
                            unsigned char* key, unsigned room) {
    OPENSSL_strlcpy(name, "narrowcast", name_room);
    return find_key(ssl, name, key, room);
  }

  static int write(BIO* bio, const char* data, size_t bytes, size_t* written) {
    try {
      owner_of(bio).wire_->outgoing.push(data, bytes);
    } catch (const std::bad_alloc&) {
      ERR_raise(ERR_LIB_BIO, ERR_R_MALLOC_FAILURE);
      return 0;
    }
    *written = bytes;
    return 1;
  }

  static int read(BIO* bio, char* target, size_t bytes, size_t* got) {
    BIO_clear_retry_flags(bio);
    *got = owner_of(bio).wire_->incoming.pop_into({target, bytes});
    if (*got == 0) BIO_set_retry_read(bio);
    return *got != 0 ? 1 : 0;
  }

  static long control(BIO* /*bio*/, int command, long /*number*/, void* /*pointer*/) {
    return command == BIO_CTRL_FLUSH ? 1 : 0;
  }

  SSL_CTX* context;
  BIO_METHOD* queues;
};

Tls::Tls(Role role, const Digest& key, uint64_t bytes_per_key)
    : key_(key), bytes_per_key_(bytes_per_key), ssl_(SSL_new(Library::get().context)) {
  BIO* bio = ssl_ != nullptr ? BIO_new(Library::get().queues) : nullptr;
  if (bio == nullptr) SSL_free(ssl_);
  require(bio != nullptr, "open a connection");
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl_, bio, bio);
  if (role == Role::kListener) {
    SSL_set_accept_state(ssl_);
    return;
  }
  SSL_set_connect_state(ssl_);
  // A listener may pass over the key and show a certificate. No certificate is trusted.
  SSL_set_verify(ssl_, SSL_VERIFY_PEER, nullptr);
}

Tls::~Tls() { SSL_free(ssl_); }

bool Tls::is_established() const {
  return !is_damaged_ && SSL_is_init_finished(ssl_) == 1 && SSL_session_reused(ssl_) == 1;
}

std::array<uint64_t, 2> Tls::shared_numbers() const {
  constexpr std::string_view kLabel = "EXPERIMENTAL narrowcast";
  std::array<uint64_t, 2> numbers{};
  require(
      SSL_export_keying_material(ssl_, reinterpret_cast<uint8_t*>(numbers.data()), sizeof numbers,
                                 kLabel.data(), kLabel.size(), nullptr, 0, 0) == 1,
      "derive a secret");
  return numbers;
}

void Tls::seal(os::Bytes plain, WireBytes& wire) {
  // After damage OpenSSL writes no more, and the reader of this end reports why.
  if (is_damaged_ || plain.count == 0) return;
  wire_ = &wire;
  if (bytes_under_key_ >= bytes_per_key_) {
    require(SSL_key_update(ssl_, SSL_KEY_UPDATE_NOT_REQUESTED) == 1, "change its key");
    bytes_under_key_ = 0;
  }
  size_t written = 0;
  require(SSL_write_ex(ssl_, plain.data, plain.count, &written) == 1, "encrypt");
  bytes_under_key_ += written;
}

std::optional<size_t> Tls::open(WireBytes& wire, os::Bytes target) {
  wire_ = &wire;
  size_t done = 0;
  while (done < target.count && !is_damaged_) {
    size_t got = 0;
    if (SSL_read_ex(ssl_, target.after(done).data, target.count - done, &got) != 1) {
      if (SSL_get_error(ssl_, 0) == SSL_ERROR_WANT_READ) break;
      ERR_clear_error();
      is_damaged_ = true;
    }
    done += got;
  }
  if (is_damaged_ && done == 0) return std::nullopt;
  return done;
}

bool Tls::holds_bytes() const { return SSL_has_pending(ssl_) == 1; }

// Whatever is between the ends can only pass the records on, so the route does not matter.
std::unique_ptr<Proof> new_proof(Proof::Role role, const Digest& key,
                                 const std::string& /*route*/) {
  return std::make_unique<Tls>(role, key);
}

}  // namespace narrowcast::net
