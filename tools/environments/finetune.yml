# What tools/finetune runs on. The solver takes PyTorch's CUDA build if the machine has a driver.
name: plexus-finetune
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pytorch=2.13.0
  - torchvision=0.28.0
  - pip:
      - transformers==5.17.0
      - timm==1.0.27
      - peft==0.22.0
      - accelerate==1.16.0
      - av==19.1.0
      - pillow==12.3.0
      - pydantic==2.14.4
      - matplotlib==3.11.2
