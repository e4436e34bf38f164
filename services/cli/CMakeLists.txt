# The parser's own code is compiled once, and not in each file that defines flags.
set(parts App Argv Config Encoding ExtraValidators Formatter Option Split StringTools TypeTools
          Validators)
list(TRANSFORM parts REPLACE ".+" "#include <CLI/impl/\\0_inl.hpp>\n")
string(JOIN "" includes ${parts})
file(CONFIGURE OUTPUT parser.cpp CONTENT "${includes}")
add_library(plexus_parser STATIC "${CMAKE_CURRENT_BINARY_DIR}/parser.cpp")
target_link_libraries(plexus_parser PUBLIC CLI11::CLI11)
target_compile_definitions(plexus_parser PUBLIC CLI11_COMPILE)

plexus_library(program
  SOURCES diagnostic_commands.cc environment.cc model_flags.cc program.cc
  PUBLIC plexus_model_setup plexus_parser
  PRIVATE plexus_diagnostics plexus_trace_export absl::log_globals absl::log_initialize)

plexus_library(pcm_stream SOURCES pcm_stream.cc PUBLIC plexus_audio_files)

add_executable(plexus
  chat.cc chat_client.cc conversation.cc download.cc http_call.cc inspect.cc interrupt.cc
  line_editor.cc list_models.cc main.cc outline.cc remote.cc serve.cc serve_stage.cc trace.cc
  transcribe.cc transcribe_live.cc)
target_link_libraries(plexus PRIVATE
  plexus_gateway_json plexus_gateway_openai plexus_gateway_prompt plexus_host plexus_hub
  plexus_layers plexus_pcm_stream plexus_program plexus_rpc CURL::libcurl OpenSSL::Crypto PkgConfig::Edit)
set_source_files_properties(program.cc PROPERTIES
  COMPILE_DEFINITIONS PLEXUS_VERSION="${PROJECT_VERSION}")
