plexus_test(gateway_core
  SOURCES chat_template_test.cc pipeline_test.cc stop_strings_test.cc
  DEPS plexus_gateway_test_support)
