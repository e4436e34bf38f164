plexus_library(transcription
  SOURCES formats.cc instruction.cc repetition.cc transcribe.cc
  PUBLIC plexus_gateway_core
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::Icu)
