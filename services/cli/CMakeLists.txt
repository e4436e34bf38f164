add_executable(plexus
  chat.cc chat_client.cc download.cc environment.cc find_model.cc flags.cc inspect.cc interrupt.cc
  lifecycle.cc main.cc probes.cc serve.cc serve_stage.cc stages.cc standalone.cc trace.cc
  transcribe.cc)
target_link_libraries(plexus PRIVATE
  plexus_gateway plexus_gateway_http plexus_media plexus_encoder plexus_decoder
  plexus_cpu_backend plexus_hub plexus_layers plexus_rpc
  absl::log_globals absl::log_initialize CLI11::CLI11)
