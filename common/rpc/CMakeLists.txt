plexus_library(rpc
  SOURCES host.cc messages.cc stage.cc stage_host.cc transport.cc
  PUBLIC plexus_base plexus_protos plexus_telemetry
  PRIVATE gRPC::grpc++_reflection OpenSSL::SSL)
