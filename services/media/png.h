#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace plexus {

// A PNG file with only the chunks that its pixels depend on and, if `keeps_exif`, its orientation.
// Nothing if it has no others, is cut short or is no PNG.
std::optional<std::string> StripPng(std::string_view file, bool keeps_exif);

}  // namespace plexus
