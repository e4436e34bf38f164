# The libraries that the kernels need, built for Arm, for tools/test-arm.
name: plexus-arm
channels:
  - conda-forge
dependencies:
  - libhwy=1.3.0
  - libabseil=20260107.1
