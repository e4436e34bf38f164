# Only the kernels need nvcc, and the rest is shared with the emulator in tests/.
add_library(plexus_cuda_host OBJECT
  attention.cc blas.cc cuda_backend.cc dnn.cc dnn_descriptors.cc plugin.cc products.cc repack.cc
  rows.cc stream.cc)
target_link_libraries(plexus_cuda_host PUBLIC
  plexus_backend plexus_plugin_version plexus_thread_pool CUDA::cublasLt CUDA::cudnn)
set_target_properties(plexus_cuda_host PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
# Every weight goes through these loops at start-up.
set_source_files_properties(repack.cc PROPERTIES COMPILE_OPTIONS -O3)

set(kernels
  conversions.cu convolutions.cu float_product.cu heads.cu integer_product.cu local_attention.cu
  norms.cu sample.cu split_attention.cu tiled_attention.cu values.cu)
list(TRANSFORM kernels PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/kernels/")
set_property(GLOBAL PROPERTY PLEXUS_CUDA_KERNELS ${kernels})

add_library(plexus_cuda_kernels OBJECT ${kernels})
target_include_directories(plexus_cuda_kernels PRIVATE "${PROJECT_SOURCE_DIR}")
set_target_properties(plexus_cuda_kernels PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF)
# The host's flags are not nvcc's. As on the host, only an explicit fmaf is fused.
set_property(TARGET plexus_cuda_kernels PROPERTY COMPILE_OPTIONS
  --fmad=false --extended-lambda --expt-relaxed-constexpr
  --ptxas-options=--warn-on-spills,--warn-on-local-memory-usage -Xfatbin=--compress-all)

plexus_plugin(plexus_cuda DEPS plexus_cuda_host plexus_cuda_kernels CUDA::cudart_static)
