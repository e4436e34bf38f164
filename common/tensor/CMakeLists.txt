plexus_library(tensor
  SOURCES decode_blocks.cc dtype.cc encode_blocks.cc
  PUBLIC plexus_base
  PRIVATE hwy::hwy)
# --quantize runs billions of weights through these loops at start-up.
set_source_files_properties(decode_blocks.cc encode_blocks.cc
  PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
