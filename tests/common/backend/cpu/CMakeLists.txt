plexus_test(thread_pool SOURCES thread_pool_test.cc DEPS plexus_thread_pool)
