#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>

struct evp_md_ctx_st;

namespace plexus {

// Names content in a cache that users share, so nobody must be able to forge one.
using Digest = std::array<uint8_t, 32>;

// SHA-256 over a list of parts. Each part's length counts too, so no two lists hash alike.
class Hasher {
 public:
  Hasher();

  template <std::ranges::contiguous_range Values>
  Hasher& Add(const Values& values) {
    return AddBytes(std::as_bytes(std::span(values)));
  }

  // Call once.
  Digest Finish();

 private:
  Hasher& AddBytes(std::span<const std::byte> bytes);

  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace plexus
