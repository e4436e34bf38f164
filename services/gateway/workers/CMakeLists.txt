plexus_library(gateway_workers SOURCES workers.cc PUBLIC Threads::Threads)
