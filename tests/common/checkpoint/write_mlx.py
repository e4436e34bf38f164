"""Quantises a checkpoint with MLX, in the layout of MLX's own converters.

Usage: write_mlx.py SOURCE OUTPUT TWIN BITS

TWIN gets the values that MLX itself decodes, as FP32 in transformers' layout.
"""

import json
import shutil
import sys
from pathlib import Path

import mlx.core as mx

source, output, twin = map(Path, sys.argv[1:4])
settings = {"group_size": 64, "bits": int(sys.argv[4]), "mode": "affine"}
config = json.loads((source / "config.json").read_text())
stored, decoded, overrides = {}, {}, {}
for name, values in mx.load(str(source / "model.safetensors")).items():
    decoded[name] = values
    renamed = name
    if "text_config" in config:
        renamed = name.removeprefix("model.").replace("language_model.", "language_model.model.")
    module = renamed.removesuffix(".weight")
    if module == renamed or values.ndim < 2:
        stored[renamed] = values
    elif values.ndim > 2:
        stored[renamed] = mx.contiguous(mx.moveaxis(values, 1, -1))
    elif values.shape[1] % 64 != 0 or "vision_tower" in name:
        stored[renamed] = values
    else:
        if module.endswith("layers.1.mlp.down_proj"):
            overrides[module] = {**settings, "bits": 8}
        own = overrides.get(module, settings)
        codes, scales, biases = mx.quantize(values, **own)
        stored.update({renamed: codes, f"{module}.scales": scales, f"{module}.biases": biases})
        wide = (scales.astype(mx.float32), biases.astype(mx.float32))
        decoded[name] = mx.dequantize(codes, *wide, **own)

for folder, tensors in ((output, stored), (twin, decoded)):
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.safetensors"))
    mx.save_safetensors(str(folder / "model.safetensors"), tensors, metadata={"format": "mlx"})
config["quantization"] = config["quantization_config"] = {**settings, **overrides}
(output / "config.json").write_text(json.dumps(config))
