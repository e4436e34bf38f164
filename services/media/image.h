#pragma once

#include <string_view>

#include "common/base/status.h"
#include "services/media/cancellation.h"
#include "services/media/picture.h"

namespace plexus {

// The picture in a JPEG, PNG, WebP, GIF, BMP, TIFF, AVIF or HEIC file: upright, and blended on
// white. Of an animation or several pages, it is the first. Returns InvalidArgument if the file is
// anything else, is damaged or fails CheckImageSize, and Cancelled if so asked.
absl::StatusOr<Picture> DecodeImage(std::string_view file, const IsCancelled& cancelled = {});

}  // namespace plexus
