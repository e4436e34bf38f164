# Adapts Gemma 4, audio tower included, to your recordings. Each row is a user's message with an
# instruction and a clip, and then the transcript as the assistant's.
model: google/gemma-4-E2B-it
output: runs/gemma4-speech
data:
  train: speech/train.jsonl
method: lora
train_towers: true
epochs: 3
