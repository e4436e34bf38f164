plexus_test(rpc SOURCES rpc_test.cc DEPS plexus_rpc)
