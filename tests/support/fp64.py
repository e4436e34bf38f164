"""Transformers in FP64, which shows how much of a difference is only FP32's rounding."""

from unittest import mock

import numpy as np
import torch

from tools.parity.reference import Reference


def fp64_intermediates(folder, request, reply):
    reference = Reference(folder)
    reference.model.double()
    if extractor := getattr(reference.processor, "feature_extractor", None):
        # The window's type decides that of the Fourier transform.
        extractor.window = extractor.window.astype(np.float64)
    # Norms, RoPE and audio attention cast their inputs to FP32, whatever the model's type.
    with (
        mock.patch.object(torch.Tensor, "float", torch.Tensor.double),
        mock.patch.object(torch, "float", torch.double),
        mock.patch.object(torch, "float32", torch.double),
    ):
        return reference.intermediates(request, reply)
