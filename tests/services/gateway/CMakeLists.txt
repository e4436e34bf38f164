plexus_test(gateway
  SOURCES gateway_test.cc
  DEPS plexus_gateway plexus_gateway_test_support plexus_rpc)
