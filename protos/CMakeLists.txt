add_library(plexus_protos STATIC
  plexus/v1/chat.proto
  plexus/v1/common.proto
  plexus/v1/decoder.proto
  plexus/v1/encoder.proto
  plexus/v1/media.proto
  plexus/v1/replica.proto)
target_link_libraries(plexus_protos PUBLIC protobuf::libprotobuf gRPC::grpc++)
target_include_directories(plexus_protos SYSTEM PUBLIC
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>")

protobuf_generate(TARGET plexus_protos LANGUAGE cpp OUT_VAR messages)
# Their tables have the same names.
plexus_compile_apart(${messages})
protobuf_generate(TARGET plexus_protos LANGUAGE grpc
  GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc
  PLUGIN "protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>")

# For other programs: find_package(plexus), and link to plexus::client.
include(CMakePackageConfigHelpers)
set_target_properties(plexus_protos PROPERTIES EXPORT_NAME client)
target_compile_features(plexus_protos INTERFACE cxx_std_17)
# The prebuilt Abseil links only to code that defines this.
target_compile_definitions(plexus_protos INTERFACE $<INSTALL_INTERFACE:NDEBUG>)
install(TARGETS plexus_protos EXPORT plexus-targets DESTINATION lib INCLUDES DESTINATION include)
install(DIRECTORY plexus "${CMAKE_CURRENT_BINARY_DIR}/plexus" DESTINATION include
  FILES_MATCHING PATTERN *.proto PATTERN *.pb.h)
install(EXPORT plexus-targets NAMESPACE plexus:: DESTINATION lib/cmake/plexus)
write_basic_package_version_file(plexus-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_SOURCE_DIR}/cmake/plexus-config.cmake"
              "${CMAKE_CURRENT_BINARY_DIR}/plexus-config-version.cmake"
  DESTINATION lib/cmake/plexus)
