plexus_test(gemma3n
  SOURCES layers_test.cc
  DEPS plexus_gemma3n plexus_reference_backend)
