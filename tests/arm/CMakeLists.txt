# The back ends and their operation suite alone, as tools/test-arm builds them.
cmake_minimum_required(VERSION 3.28)
project(plexus_arm LANGUAGES C CXX)

cmake_path(SET PROJECT_SOURCE_DIR NORMALIZE "${CMAKE_CURRENT_SOURCE_DIR}/../..")
include(../../cmake/Settings.cmake)
include(../../cmake/Targets.cmake)

find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
include_directories(SYSTEM shims)
add_compile_definitions(HWY_COMPILE_ONLY_STATIC)

plexus_library(base
  SOURCES ../../common/base/file.cc ../../common/base/status.cc
  PUBLIC absl::check absl::log absl::status absl::statusor absl::str_format absl::strings
         absl::flat_hash_map Threads::Threads)
add_subdirectory(../../common/tensor tensor)
add_subdirectory(../../common/backend backend)

add_compile_options(-O1)
add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL SYSTEM)
add_library(plexus_test_support INTERFACE)
add_subdirectory(../common/backend suite EXCLUDE_FROM_ALL)
add_custom_target(suite ALL DEPENDS backend_test)
