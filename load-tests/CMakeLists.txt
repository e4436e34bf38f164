add_executable(logits logits.cc)
target_link_libraries(logits PRIVATE plexus_cpu_backend plexus_model_runner)

add_executable(kernels ceilings.cc kernels.cc)
target_link_libraries(kernels PRIVATE plexus_cpu_backend plexus_kernel_rates hwy::hwy)

add_executable(scripted_decoder scripted_decoder.cc)
target_link_libraries(scripted_decoder PRIVATE
  plexus_decoder plexus_engine plexus_rpc absl::flags absl::flags_parse)
