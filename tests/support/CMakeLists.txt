plexus_library(test_support
  SOURCES temp_dir.cc
  PUBLIC plexus_base GTest::gmock)
plexus_library(hidden_backend SOURCES hidden_backend.cc PUBLIC plexus_backend)
