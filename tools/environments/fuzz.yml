# Clang with libFuzzer, for tools/fuzz.
name: plexus-fuzz
channels:
  - conda-forge
dependencies:
  - clang-22=22.1.0
  - compiler-rt22=22.1.0
  - llvm-tools-22=22.1.0
