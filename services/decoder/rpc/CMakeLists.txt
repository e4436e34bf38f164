plexus_library(decoder
  SOURCES decoder_service.cc wire.cc
  PUBLIC plexus_base
  PRIVATE plexus_model_runner plexus_rpc plexus_tokenizer)
