plexus_library(media
  SOURCES audio_features.cc audio_stream.cc audio_track.cc container.cc downmix.cc ffmpeg.cc
          frame_pixels.cc image.cc image_codec.cc image_container.cc image_format.cc
          log_mel.cc media_service.cc pauses.cc picture.cc resampler.cc resize.cc wav.cc
          loudness.cc splitter.cc
  PUBLIC plexus_base
  PRIVATE plexus_rpc plexus_telemetry PkgConfig::FFmpeg)
