add_executable(logits logits.cc)
target_link_libraries(logits PRIVATE plexus_cpu_backend plexus_model_runner)

add_executable(kernels ceilings.cc kernels.cc)
target_link_libraries(kernels PRIVATE plexus_cpu_backend plexus_telemetry hwy::hwy)
