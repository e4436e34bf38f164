# For tools/package and tools/pack-diagnostics.
name: plexus-package
channels:
  - conda-forge
dependencies:
  - patchelf=0.17.2
