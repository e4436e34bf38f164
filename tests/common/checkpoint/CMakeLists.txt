plexus_test(checkpoint
  SOURCES config_test.cc text_assets_test.cc weights_test.cc
  DEPS plexus_checkpoint)
