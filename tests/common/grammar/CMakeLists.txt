plexus_test(grammar SOURCES guide_test.cc DEPS plexus_grammar)
