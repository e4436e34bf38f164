# mistral.rs, a peer in the benchmark.
name: plexus-mistral
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - mistralrs==0.9.5
