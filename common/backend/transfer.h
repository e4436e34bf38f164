// Typed copies between the host and a back end's views.
#pragma once

#include <span>
#include <type_traits>
#include <vector>

#include "common/backend/backend.h"

namespace plexus {

// Fills the start of a contiguous view.
template <typename T>
void Upload(Backend& backend, std::type_identity_t<std::span<const T>> host, View<T> device) {
  CHECK(device.contiguous() && std::ssize(host) <= device.size());
  if (!host.empty()) backend.UploadBytes(std::as_bytes(host), device.data());
}

// All of a view, row after row. Also waits for the operations so far, and reports their failure.
template <typename T>
absl::StatusOr<std::vector<std::remove_const_t<T>>> Download(Backend& backend, View<T> device) {
  std::vector<std::remove_const_t<T>> host(device.size());
  const int64_t pieces = device.contiguous() ? 1 : device.rows();
  const int64_t length = device.size() / pieces;
  for (int64_t i = 0; i < pieces; ++i) {
    const auto piece = std::span(host).subspan(i * length, length);
    RETURN_IF_ERROR(backend.DownloadBytes(device.row(i), std::as_writable_bytes(piece)));
  }
  return host;
}

}  // namespace plexus
