# The settings with which `python -m demo.training` made this model; see the card.
model: demo/gemma3n-digits
from_scratch: true
output: runs/gemma3n-digits
data:
  train: digits
method: full
train_towers: true
steps: 2400
batch_size: 12
micro_batch_size: 12
learning_rate: 2e-3
weight_decay: 0.02
validate_every: 200
dtype: float32
activation_checkpointing: false
