plexus_library(fetch
  SOURCES fetch.cc host_rules.cc
  PUBLIC plexus_base
  PRIVATE CURL::libcurl)
