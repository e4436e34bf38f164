# The oldest toolkit that the plug-in builds with, which is JetPack 6's, for tools/test-cuda-builds.
name: plexus-cuda12
channels:
  - conda-forge
dependencies:
  - cuda-version=12.6
  - cuda-nvcc-impl=12.6.85
  - libcublas-dev
  - libcudnn-dev=9.10
