#include "services/media/image.h"

#include <cstring>
#include <utility>

#include "services/media/frame_pixels.h"
#include "services/media/image_codec.h"
#include "services/media/image_container.h"
#include "services/media/image_format.h"

namespace plexus {

absl::StatusOr<Picture> DecodeImage(std::string_view file, const IsCancelled& cancelled) {
  RETURN_IF_ERROR(CheckWanted(cancelled));
  ASSIGN_OR_RETURN(const ImageFormat format, DetectImageFormat(file));
  if (format.decoder == nullptr) return DecodeImageContainer(file, format.name, cancelled);

  // Decoders read past the end, so they need a padded copy.
  FfmpegPtr<AVPacket> packet = Own(av_packet_alloc());
  if (!std::in_range<int>(file.size()) ||
      av_new_packet(packet.get(), static_cast<int>(file.size())) < 0) {
    return absl::ResourceExhaustedError("there is no memory for the image's file");
  }
  std::memcpy(packet->data, file.data(), file.size());
  ASSIGN_OR_RETURN(FfmpegPtr<AVFrame> frame,
                   DecodeFrame(format.name, format.decoder, /*parameters=*/nullptr, *packet));
  packet.reset();
  if (format.pads_pixels && frame->format == AV_PIX_FMT_BGRA) frame->format = AV_PIX_FMT_BGR0;

  ASSIGN_OR_RETURN(Picture stored, FramePixels(*frame, cancelled));
  const Orientation orientation = OrientationOf(*frame);
  frame.reset();
  return Orient(std::move(stored), orientation);
}

}  // namespace plexus
