plexus_library(gateway_rpc
  SOURCES chat_service.cc remote_stages.cc sampling.cc
  PUBLIC plexus_gateway_core
  PRIVATE plexus_gateway_workers plexus_rpc)
