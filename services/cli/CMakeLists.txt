add_executable(plexus
  chat.cc chat_client.cc cluster.cc download.cc find_model.cc inspect.cc interrupt.cc main.cc
  serve.cc trace.cc transcribe.cc)
target_link_libraries(plexus PRIVATE
  plexus_gateway plexus_media plexus_encoder plexus_decoder
  plexus_cpu_backend plexus_hub plexus_layers plexus_rpc
  absl::log_globals absl::log_initialize CLI11::CLI11)
