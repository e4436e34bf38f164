plexus_library(media
  SOURCES audio_features.cc audio_stream.cc audio_track.cc container.cc downmix.cc ffmpeg.cc
          frame_pixels.cc id3.cc image.cc image_codec.cc image_container.cc image_format.cc
          joined_files.cc log_mel.cc loudness.cc media_service.cc pauses.cc picture.cc png.cc
          resampler.cc resize.cc splitter.cc wav.cc
  PUBLIC plexus_base
  PRIVATE plexus_rpc plexus_telemetry PkgConfig::FFmpeg)
