add_subdirectory(core)
add_subdirectory(fetch)
add_subdirectory(http)
add_subdirectory(jinja)
add_subdirectory(openai)
add_subdirectory(playground)
add_subdirectory(routing)
add_subdirectory(rpc)
add_subdirectory(schema)
add_subdirectory(transcription)
add_subdirectory(workers)

plexus_library(gateway
  SOURCES gateway.cc
  PUBLIC plexus_transcription
  PRIVATE plexus_gateway_core plexus_gateway_http plexus_gateway_openai plexus_gateway_rpc)
