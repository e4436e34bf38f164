# Tests spend far longer compiling than running.
add_compile_options(-O1)

add_subdirectory(support)
add_subdirectory(fuzz)

# Every other folder with tests in C++ mirrors a source folder and stands alone.
file(GLOB_RECURSE lists CONFIGURE_DEPENDS common/CMakeLists.txt services/CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory("${folder}")
endforeach()

if(PLEXUS_HAS_CUDA)
  add_subdirectory(cuda_emulator)
endif()
