plexus_library(reference_backend
  SOURCES attention.cc products.cc rows.cc sample.cc
  PUBLIC plexus_backend)
