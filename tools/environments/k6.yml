# The load generator, for tools/load-test.
name: plexus-k6
channels:
  - conda-forge
dependencies:
  - k6=1.2.3
