#include "common/base/digest.h"

#include <openssl/evp.h>

#include "absl/log/check.h"

namespace plexus {

Hasher::Hasher() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  CHECK(context_ && EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr));
}

Hasher& Hasher::AddBytes(std::span<const std::byte> bytes) {
  const uint64_t size = bytes.size();
  CHECK(EVP_DigestUpdate(context_.get(), &size, sizeof(size)));
  CHECK(EVP_DigestUpdate(context_.get(), bytes.data(), size));
  return *this;
}

Digest Hasher::Finish() {
  Digest digest{};
  CHECK(EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr));
  return digest;
}

}  // namespace plexus
