add_library(plexus_protos STATIC
  plexus/v1/chat.proto
  plexus/v1/common.proto
  plexus/v1/decoder.proto
  plexus/v1/encoder.proto
  plexus/v1/media.proto
  plexus/v1/replica.proto)
target_link_libraries(plexus_protos PUBLIC protobuf::libprotobuf gRPC::grpc++)
target_include_directories(plexus_protos SYSTEM PUBLIC "${CMAKE_CURRENT_BINARY_DIR}")

protobuf_generate(TARGET plexus_protos LANGUAGE cpp)
protobuf_generate(TARGET plexus_protos LANGUAGE grpc
  GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc
  PLUGIN "protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>")
