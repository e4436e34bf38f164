# Other programs that write the files that Plexus reads, for the tests: llama.cpp's tools, and MLX.
name: plexus-peers
channels:
  - conda-forge
dependencies:
  - llama.cpp ==9222 cpu*
  - python=3.12
  - pip
  - pip:
      - mlx[cpu]==0.32.5
      - numpy==2.5.4
