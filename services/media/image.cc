#include "services/media/image.h"

#include <cstring>
#include <utility>

#include "services/media/frame_pixels.h"
#include "services/media/image_codec.h"
#include "services/media/image_container.h"
#include "services/media/image_format.h"
#include "services/media/png.h"

namespace plexus {
namespace {

absl::StatusOr<FfmpegPtr<AVFrame>> DecodeWholeFile(std::string_view file,
                                                   const ImageFormat& format) {
  // Decoders read past the end, so they need a padded copy.
  const FfmpegPtr<AVPacket> packet = Own(av_packet_alloc());
  if (!std::in_range<int>(file.size()) ||
      av_new_packet(packet.get(), static_cast<int>(file.size())) < 0) {
    return absl::ResourceExhaustedError("there is no memory for the image's file");
  }
  std::memcpy(packet->data, file.data(), file.size());
  return DecodeFrame(format.name, format.decoder, /*parameters=*/nullptr, *packet);
}

}  // namespace

absl::StatusOr<Picture> DecodeImage(std::string_view file, const IsCancelled& cancelled) {
  RETURN_IF_ERROR(CheckWanted(cancelled));
  ASSIGN_OR_RETURN(const ImageFormat format, DetectImageFormat(file));
  if (format.decoder == nullptr) return DecodeImageContainer(file, format.name, cancelled);

  absl::StatusOr<FfmpegPtr<AVFrame>> decoded = DecodeWholeFile(file, format);
  // FFmpeg gives up on a PNG whose metadata is faulty, where viewers show it.
  for (const bool keeps_exif : {true, false}) {
    if (decoded.ok()) break;
    RETURN_IF_ERROR(CheckWanted(cancelled));
    if (const auto plain = StripPng(file, keeps_exif)) decoded = DecodeWholeFile(*plain, format);
  }
  ASSIGN_OR_RETURN(FfmpegPtr<AVFrame> frame, std::move(decoded));
  if (format.pads_pixels && frame->format == AV_PIX_FMT_BGRA) frame->format = AV_PIX_FMT_BGR0;

  ASSIGN_OR_RETURN(Picture stored, FramePixels(*frame, cancelled));
  const Orientation orientation = OrientationOf(*frame);
  frame.reset();
  return Orient(std::move(stored), orientation);
}

}  // namespace plexus
