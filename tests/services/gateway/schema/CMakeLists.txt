plexus_test(schema SOURCES compiler_test.cc DEPS plexus_schema)
