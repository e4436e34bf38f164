#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace plexus {

// A PNG file with only the chunks that its pixels depend on and, if `keeps_exif`, its orientation.
// Nothing if it is cut short or is no PNG, or if decoding it again would be no use: with
// `keeps_exif` when no chunk was dropped, and without it when there was no EXIF to drop.
std::optional<std::string> StripPng(std::string_view file, bool keeps_exif);

}  // namespace plexus
