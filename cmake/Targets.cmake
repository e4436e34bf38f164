# plexus_library(<name> SOURCES ... [PUBLIC deps...] [PRIVATE deps...])
# One library for one folder, named plexus_<name>. Includes are written from the repository root.
function(plexus_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(plexus_${name} STATIC ${ARG_SOURCES})
  target_include_directories(plexus_${name} PUBLIC "${PROJECT_SOURCE_DIR}")
  target_link_libraries(plexus_${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()

# plexus_test(<name> SOURCES ... DEPS ...)
# One GoogleTest program for one folder, named <name>_test. It runs in the repository root.
function(plexus_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;DEPS" ${ARGN})
  add_executable(${name}_test ${ARG_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${ARG_DEPS} plexus_test_support GTest::gmock_main)
  add_test(NAME ${name}_test COMMAND ${name}_test WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endfunction()

# plexus_plugin(<name> DEPS ...)
# lib/lib<name>.so, which shows none of the libraries that are linked into it.
function(plexus_plugin name)
  cmake_parse_arguments(ARG "" "" "DEPS" ${ARGN})
  add_library(${name} MODULE)
  target_link_libraries(${name} PRIVATE ${ARG_DEPS})
  target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
endfunction()

# plexus_compile_apart(<source>...)
# Leaves sources out of their target's unit.
function(plexus_compile_apart)
  set_source_files_properties(${ARGN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
