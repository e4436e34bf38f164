plexus_library(rpc
  SOURCES host.cc messages.cc
  PUBLIC plexus_base plexus_protos
  PRIVATE gRPC::grpc++_reflection)
