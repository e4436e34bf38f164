plexus_library(batcher
  SOURCES batcher.cc row_cache.cc
  PUBLIC plexus_telemetry)

plexus_library(encoder
  SOURCES encoder.cc encoder_service.cc
  PUBLIC plexus_batcher
  PRIVATE plexus_models plexus_rpc)
