# A compiler for Arm that runs on x86-64, for tools/test-arm.
name: plexus-cross
channels:
  - conda-forge
dependencies:
  - gxx_linux-aarch64=15.2.0
