plexus_library(schema
  SOURCES builder.cc compiler.cc containers.cc formats.cc json_text.cc notation.cc numbers.cc
          one_of.cc pattern.cc reader.cc schema.cc terms.cc
  PUBLIC plexus_grammar
  PRIVATE PkgConfig::Icu simdjson::simdjson)
