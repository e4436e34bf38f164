plexus_library(backend
  SOURCES arena.cc host_backend.cc
  PUBLIC plexus_tensor absl::function_ref)

add_subdirectory(cpu)
add_subdirectory(reference)
