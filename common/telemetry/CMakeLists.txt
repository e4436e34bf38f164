plexus_library(telemetry
  SOURCES log.cc metrics.cc stage_metrics.cc
  PUBLIC plexus_base
  PRIVATE absl::log_globals absl::log_sink_registry absl::time nlohmann_json::nlohmann_json
          prometheus-cpp::core)
