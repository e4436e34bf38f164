# What the CUDA plug-in is built with on a machine that has no toolkit, and the disassembler.
name: plexus-cuda
channels:
  - conda-forge
dependencies:
  - cuda-version=13.0
  - cuda-nvcc-impl=13.0.88
  - cuda-cuobjdump
  - libcublas-dev
  - libcudnn-dev=9.20
