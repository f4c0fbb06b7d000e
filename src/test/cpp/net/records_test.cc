#include <gtest/gtest.h>
#include <openssl/ssl.h>
#include <openssl/x509.h>

#include <numeric>
#include <random>

#include "net/checksums.h"
#include "net/crc32c.h"
#include "net/tls.h"

namespace narrowcast::net {
namespace {

/// Polynomial division as the definition has it, highest term first.
uint32_t crc_by_division(const std::vector<uint8_t>& bytes, size_t begin, size_t end) {
  uint32_t remainder = ~0U;
  for (size_t bit = 8 * begin; bit < 8 * end; ++bit) {
    const uint32_t top = (remainder >> 31) ^ ((bytes[bit / 8] >> bit % 8) & 1);
    remainder = (remainder << 1) ^ (top != 0 ? 0x1edc6f41 : 0);
  }
  uint32_t reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed |= ((remainder >> bit) & 1) << (31 - bit);
  return ~reversed;
}

TEST(Crc32c, MatchesTheExamplesOfRfc3720) {
  std::vector<uint8_t> bytes(32);
  EXPECT_EQ(crc32c(bytes.data(), bytes.size()), 0x8a9136aaU);
  std::iota(bytes.begin(), bytes.end(), 0);
  EXPECT_EQ(crc32c(bytes.data(), bytes.size()), 0x46dd794eU);
}

TEST(Crc32c, OfThirdsCoversEveryByteAtAnyLengthAndAlignment) {
  std::mt19937 random(1);
  std::vector<uint8_t> bytes(120);
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random());
  for (size_t count = 0; count < 100; ++count) {
    const size_t start = count % 7;
    const size_t third = count / 24 * 8;
    const std::array expected = {crc_by_division(bytes, start, start + third),
                                 crc_by_division(bytes, start + third, start + 2 * third),
                                 crc_by_division(bytes, start + 2 * third, start + count)};
    EXPECT_EQ(crc32c_of_thirds(&bytes[start], count), expected) << count;
  }
}

std::string take_outgoing(WireBytes& wire) {
  std::string bytes(wire.outgoing.size(), '\0');
  wire.outgoing.pop_into({bytes.data(), bytes.size()});
  return bytes;
}

/// Returns what the records open to, and "!" for damage.
std::string open_all(Records& records, WireBytes& wire, const std::string& bytes) {
  wire.incoming.push(bytes.data(), bytes.size());
  std::string plain;
  for (std::array<char, 7> part{};;) {
    const std::optional<size_t> got = records.open(wire, {part.data(), part.size()});
    if (!got) return plain + '!';
    if (*got == 0) return plain;
    plain.append(part.data(), *got);
  }
}

std::string sealed(Records& records, std::string plain) {
  WireBytes wire;
  records.seal({plain.data(), plain.size()}, wire);
  return take_outgoing(wire);
}

TEST(ChecksummedRecords, ShowEveryFlippedBitAndARecordOutOfPlace) {
  const auto sender = checksummed_records(70, 0);
  const std::string first = sealed(*sender, "the first of two records, in thirds");
  const std::string second = sealed(*sender, "next");
  const auto opened = [](const std::string& bytes, uint64_t first_number = 70) {
    WireBytes wire;
    return open_all(*checksummed_records(0, first_number), wire, bytes);
  };
  EXPECT_EQ(opened(first + second), "the first of two records, in thirdsnext");
  EXPECT_EQ(opened(second), "!");
  EXPECT_EQ(opened(first + first), "the first of two records, in thirds!");
  EXPECT_EQ(opened(first, 9), "!");
  for (size_t bit = 0; bit < 8 * first.size(); ++bit) {
    std::string flipped = first;
    flipped[bit / 8] = static_cast<char>(flipped[bit / 8] ^ 1 << bit % 8);
    EXPECT_EQ(opened(flipped), "!") << bit;
  }
}

TEST(Tls, ChangesItsKeyAsItGoes) {
  constexpr uint64_t kBytesPerKey = 10;
  Tls caller(Tls::Role::kCaller, sha256("key"), kBytesPerKey);
  Tls listener(Tls::Role::kListener, sha256("key"));
  WireBytes near;
  WireBytes far;
  for (int turn = 0; turn < 2; ++turn) {
    open_all(caller, near, take_outgoing(far));
    open_all(listener, far, take_outgoing(near));
  }
  ASSERT_TRUE(caller.is_established() && listener.is_established());
  const std::string before = sealed(caller, "0123456789");
  const std::string after = sealed(caller, "abcdefghij");
  // The record that announces the new key.
  EXPECT_GT(after.size(), before.size());
  EXPECT_EQ(open_all(listener, far, before + after), "0123456789abcdefghij");
}

TEST(Tls, ACallerRefusesAListenerThatShowsACertificateInPlaceOfTheKey) {
  Tls caller(Tls::Role::kCaller, sha256("key"));
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free);
  const std::unique_ptr<X509, decltype(&X509_free)> certificate(X509_new(), X509_free);
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), -60);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 60);
  X509_set_pubkey(certificate.get(), key.get());
  ASSERT_GT(X509_sign(certificate.get(), key.get(), nullptr), 0);
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_server_method()),
                                                                  SSL_CTX_free);
  ASSERT_EQ(SSL_CTX_use_cert_and_key(context.get(), certificate.get(), key.get(), nullptr, 1), 1);
  const std::unique_ptr<SSL, decltype(&SSL_free)> server(SSL_new(context.get()), SSL_free);
  SSL_set_bio(server.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));

  WireBytes wire;
  open_all(caller, wire, "");
  const std::string hello = take_outgoing(wire);
  BIO_write(SSL_get_rbio(server.get()), hello.data(), static_cast<int>(hello.size()));
  ASSERT_EQ(SSL_get_error(server.get(), SSL_accept(server.get())), SSL_ERROR_WANT_READ);
  char* answer = nullptr;
  const long bytes = BIO_get_mem_data(SSL_get_wbio(server.get()), &answer);
  EXPECT_EQ(open_all(caller, wire, std::string(answer, bytes)), "!");
  EXPECT_FALSE(caller.is_established());
}

}  // namespace
}  // namespace narrowcast::net
