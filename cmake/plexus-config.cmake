# Defines plexus::client: the generated messages and stubs of plexus.v1.
include(CMakeFindDependencyMacro)
find_dependency(Protobuf CONFIG)
find_dependency(gRPC CONFIG)
include("${CMAKE_CURRENT_LIST_DIR}/plexus-targets.cmake")
