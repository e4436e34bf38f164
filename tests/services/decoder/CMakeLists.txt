plexus_test(engine
  SOURCES engine_test.cc memory_plan_test.cc prefix_cache_test.cc request_test.cc
          scheduler_property_test.cc scheduler_test.cc sequence_test.cc
  DEPS plexus_engine)

plexus_test(model_runner
  SOURCES model_runner_test.cc
  DEPS plexus_model_runner plexus_cpu_backend plexus_hidden_backend plexus_reference_backend)
