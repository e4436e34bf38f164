#include "common/base/status.h"

#include "absl/strings/str_cat.h"

namespace plexus {

absl::Status At(std::string_view where, const absl::Status& status) {
  if (status.ok()) return status;
  absl::Status located(status.code(), absl::StrCat(where, ": ", status.message()));
  status.ForEachPayload(
      [&](std::string_view url, const absl::Cord& payload) { located.SetPayload(url, payload); });
  return located;
}

}  // namespace plexus
