# clang-format and clang-tidy, for tools/lint. clang-tidy needs the compiler's own headers.
name: plexus-lint
channels:
  - conda-forge
dependencies:
  - clang-tools=22.1.0
  - clang-22=22.1.0
