#pragma once

#include <string>

namespace plexus {

// An nlohmann JSON value on one line, with U+FFFD for any bytes that are not UTF-8.
template <typename Json>
std::string Dump(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace plexus
