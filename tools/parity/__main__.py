"""Makes random checkpoints and transformers' references, and compares Plexus with them."""

from __future__ import annotations

import argparse
import sys
import wave
from pathlib import Path

import torch
from safetensors.numpy import save_file

from .audio import Audio
from .compare import compare
from .families.gemma3n_random import PUBLISHED, write_random_gemma3n
from .families.gemma4_random import E2B_LIKE, E4B_LIKE, WIDE, write_random_gemma4
from .families.llama import write_random_llama
from .families.qwen3 import write_random_qwen3
from .image import Image
from .reference import Reference
from .request import Request
from .trace import PLEXUS, TraceError, output_ids, run_trace

GEMMA4_SHAPES = {"e2b": E2B_LIKE, "e4b": E4B_LIKE, "wide": WIDE}
TYPES = {"bf16": torch.bfloat16, "f32": torch.float32}


def write_checkpoint(args: argparse.Namespace) -> int:
    if args.shape == "llama":
        write_random_llama(args.output, TYPES[args.dtype], args.seed)
    elif args.shape == "qwen3":
        write_random_qwen3(args.output, TYPES[args.dtype], args.seed)
    elif args.shape == "3n":
        write_random_gemma3n(args.output, PUBLISHED, TYPES[args.dtype], args.seed)
    else:
        write_random_gemma4(args.output, GEMMA4_SHAPES[args.shape], TYPES[args.dtype], args.seed)
    return 0


def write_reference(args: argparse.Namespace) -> int:
    save_file(Reference(args.model).trace(request_of(args)), args.output)
    return 0


def check(args: argparse.Namespace) -> int:
    request = request_of(args)
    actual = run_trace(args.plexus, args.model, request, ["--precision", "exact"])
    comparison = compare(actual, Reference(args.model).trace(request, output_ids(actual)))
    print(comparison.table())
    return 1 if comparison.first_failure else 0


def request_of(args: argparse.Namespace) -> Request:
    images, clips = map(Image.read, args.image), map(Audio.read, args.audio)
    return Request.user(args.prompt, *images, *clips, max_tokens=args.max_tokens)


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.parity", description=__doc__)
    commands = parser.add_subparsers(required=True)

    random = commands.add_parser("random", help="write a small checkpoint with seeded weights")
    random.add_argument("--shape", choices=[*GEMMA4_SHAPES, "3n", "llama", "qwen3"], default="e2b")
    random.add_argument("--dtype", choices=list(TYPES), default="bf16")
    random.add_argument("--seed", type=int, default=0)
    random.add_argument("--output", type=Path, required=True, help="a folder")
    random.set_defaults(run=write_checkpoint)

    asked = argparse.ArgumentParser(add_help=False)
    asked.add_argument("--model", type=Path, required=True, help="a folder")
    asked.add_argument("--prompt", required=True)
    asked.add_argument(
        "--audio", type=Path, action="append", default=[], help="a 16-bit mono WAV file at 16 kHz"
    )
    asked.add_argument("--image", type=Path, action="append", default=[], help="a PNG file")
    asked.add_argument("--max-tokens", type=int, default=16)

    reference = commands.add_parser(
        "reference", parents=[asked], help="write transformers' intermediates for a request"
    )
    reference.add_argument("--output", type=Path, required=True, help="a safetensors file")
    reference.set_defaults(run=write_reference)

    compared = commands.add_parser(
        "compare", parents=[asked], help="print how far Plexus is from transformers on a request"
    )
    compared.add_argument("--plexus", type=Path, default=PLEXUS, help="the program")
    compared.set_defaults(run=check)

    args = parser.parse_args(arguments)
    try:
        return int(args.run(args))
    except (EOFError, OSError, TraceError, ValueError, wave.Error) as error:
        print(error, file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
