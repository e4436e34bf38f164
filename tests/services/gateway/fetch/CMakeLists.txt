plexus_test(gateway_fetch SOURCES host_rules_test.cc DEPS plexus_fetch)
