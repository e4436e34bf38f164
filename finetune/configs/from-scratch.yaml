# Trains a small model from random weights. Only the settings and tokenizer of `model` are used.
model: demo/gemma4-digits
from_scratch: true
output: runs/from-scratch
data:
  train: train.jsonl
method: full
train_towers: true
steps: 2000
micro_batch_size: 16
learning_rate: 1.5e-3
weight_decay: 0.01
dtype: float32
activation_checkpointing: false
