plexus_library(tokenizer
  SOURCES added_tokens.cc bpe.cc byte_tokens.cc json_node.cc json_spec.cc json_steps.cc
          normalizer.cc pre_tokenizer.cc regex.cc tokenizer.cc vocabulary.cc
  PUBLIC plexus_base
  PRIVATE absl::function_ref absl::overload PkgConfig::Icu PkgConfig::Pcre2 simdjson::simdjson)
