# Teaches all of Gemma 3n's backbone to solve the word problems of GSM8K. The two files are in
# grade_school_math/data of github.com/openai/grade-school-math.
model: google/gemma-3n-E2B-it
output: runs/gemma3n-gsm8k
data:
  train: gsm8k/train.jsonl
  validation: gsm8k/test.jsonl
  prompt_field: question
  answer_field: answer
method: full
epochs: 2
