plexus_library(gateway_rpc
  SOURCES addresses.cc chat_service.cc fleet.cc pool.cc remote_stages.cc replica.cc sampling.cc
          wire.cc
  PUBLIC plexus_gateway_routing
  PRIVATE plexus_gateway_workers plexus_rpc)
