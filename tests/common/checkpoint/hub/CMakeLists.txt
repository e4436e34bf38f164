plexus_test(hub SOURCES locate_test.cc DEPS plexus_hub)
