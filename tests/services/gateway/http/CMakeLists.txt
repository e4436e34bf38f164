plexus_test(gateway_http
  SOURCES multipart_test.cc server_test.cc
  DEPS plexus_gateway_http plexus_gateway_test_support)
