plexus_library(batcher
  SOURCES batcher.cc
  PUBLIC plexus_telemetry)

plexus_library(tower_runner
  SOURCES encoder.cc
  PUBLIC plexus_models)

plexus_library(encoder
  SOURCES encoder_service.cc
  PUBLIC plexus_batcher plexus_tower_runner
  PRIVATE plexus_rpc)
