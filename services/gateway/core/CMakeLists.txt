plexus_library(gateway_core
  SOURCES api_keys.cc chat_template.cc field_error.cc front.cc pipeline.cc prompt_builder.cc
          reply_builder.cc request.cc stop_strings.cc
  PUBLIC plexus_base plexus_jinja plexus_telemetry plexus_tokenizer
  PRIVATE absl::cord)
