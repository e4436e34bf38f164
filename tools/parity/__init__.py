"""Checks Plexus against transformers, one named intermediate at a time.

__main__         the command line: `python -m tools.parity --help`
verify           tools/verify, which checks a whole model
request          what is asked, in the form that each side takes
audio, image     the media in a request
trace            runs a request through `plexus trace`
rpc              calls one gRPC service by itself
reference        runs it through transformers, recording the same names
lean, weights    let transformers run a full-size model in little memory
quantized        gives it the rounded weights of a GGUF or MLX model
compare          the tolerances, and the table of errors
checkpoint       writes and edits small checkpoints with random weights
families/        all that depends on the architecture
"""
