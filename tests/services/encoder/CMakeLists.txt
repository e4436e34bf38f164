plexus_test(batcher SOURCES batcher_test.cc DEPS plexus_batcher)

plexus_test(encoder
  SOURCES encoder_test.cc
  DEPS plexus_encoder plexus_models plexus_cpu_backend plexus_hidden_backend)
