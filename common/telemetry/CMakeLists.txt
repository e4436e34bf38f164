plexus_library(telemetry
  SOURCES metrics.cc stage_metrics.cc
  PUBLIC plexus_base
  PRIVATE prometheus-cpp::core)
