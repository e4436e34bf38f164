# Compiler settings for every target.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
# Headers are most of the work, so the presets compile each target's sources as one unit.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
# In a unit, GCC takes a source with private types for a header.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)

# The prebuilt Abseil has the layout of an NDEBUG build, so every build type defines it.
add_compile_definitions(NDEBUG)
# RETURN_IF_ERROR and ASSIGN_OR_RETURN, without Abseil's prefix.
add_compile_definitions(ABSL_DEFINE_UNQUALIFIED_STATUS_MACROS)
# Without contraction, a result does not depend on which loop the compiler chose to fuse.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wno-missing-field-initializers)
# Highway dispatches to Arm's dot products only together with BF16, which Jetson Orin lacks.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_compile_options(-march=armv8.2-a+dotprod+fp16)
endif()
# A program loads only the libraries that it calls, which keeps start-up short.
add_link_options(LINKER:--as-needed)

option(PLEXUS_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
if(PLEXUS_SANITIZE)
  # The null checks keep Abseil's hash maps from compiling; NDEBUG_SANITIZER matches prebuilt gRPC.
  add_compile_options(-g1 -O1 -fsanitize=address,undefined -fno-sanitize-recover=undefined
                      -fno-sanitize=null,nonnull-attribute,returns-nonnull-attribute)
  add_compile_definitions(NDEBUG_SANITIZER)
  add_link_options(-fsanitize=address,undefined)
endif()

option(PLEXUS_FUZZ "Build the fuzzer, with Clang" OFF)
if(PLEXUS_FUZZ)
  # Later versions of Clang spell some of Abseil's symbols otherwise than GCC did.
  add_compile_options(-O1 -fsanitize=fuzzer-no-link -fclang-abi-compat=17)
endif()

option(PLEXUS_SANITIZE_THREADS "Build with ThreadSanitizer, for the parts without gRPC" OFF)
if(PLEXUS_SANITIZE_THREADS)
  add_compile_options(-g1 -O1 -fsanitize=thread)
  add_compile_definitions(NDEBUG_SANITIZER)
  add_link_options(-fsanitize=thread)
endif()
