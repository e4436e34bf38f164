"""The command line of tools/benchmark."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from benchmark import (
    checkpoint,
    divergence,
    engine,
    gemma3n,
    gemma4,
    llama_cpp,
    report,
    rounds,
    tokenizer,
)
from benchmark.cache import BenchmarkError, cache_folder, cached, run_logged
from benchmark.rows import DEFAULT_ROWS, MEDIA_ROWS, ROWS, Requests

ROOT = Path(__file__).resolve().parents[2]
MODELS: dict[str, Callable[[], checkpoint.Model]] = {
    "gemma-4-E2B": lambda: gemma4.describe(gemma4.E2B),
    "gemma-4-E4B": lambda: gemma4.describe(gemma4.E4B),
    "gemma-3n-E2B": lambda: gemma3n.describe(gemma3n.E2B),
    "gemma-3n-E4B": lambda: gemma3n.describe(gemma3n.E4B),
}
# Plexus makes these from the checkpoint as it loads, and llama.cpp gets the counterpart.
QUANTIZATIONS = {"q4": "Q4_0", "q8": "Q8_0"}
GGUF_TYPES = ("Q4_K_M", "Q4_0", "Q8_0", "BF16")


def count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/benchmark",
        description="Times Plexus beside llama.cpp on random weights of the real size.",
    )
    add = parser.add_argument
    add("--model", choices=MODELS, default="gemma-4-E2B", help="default: %(default)s")
    add(
        "--weights",
        choices=[*GGUF_TYPES, *QUANTIZATIONS],
        help="a GGUF file for both, or a value of Plexus's --quantize (default: Q4_K_M)",
    )
    add(
        "--rows",
        nargs="+",
        choices=ROWS,
        metavar="ROW",
        help=f"any of {', '.join(ROWS)} (default: {' '.join(DEFAULT_ROWS)})",
    )
    add("--rounds", type=count, default=3, help="default: %(default)s")
    add("--threads", type=count, default=len(os.sched_getaffinity(0)), help="default: every core")
    add("--only", choices=("plexus", "llama.cpp"), help="run one server alone")
    add("--plexus", type=Path, metavar="PROGRAM", help="time this program, and do not build one")
    add("--prepare", action="store_true", help="fill the cache, and time nothing")
    add("--towers", action="store_true", help="time Gemma 3n's towers beside transformers instead")
    add("--engine", action="store_true", help="time the prefix cache and cancellation instead")
    add("--divergence", action="store_true", help="compare the rounding errors of both instead")
    options = parser.parse_args()

    # llama.cpp neither converts nor runs Gemma 3n's audio tower.
    is_3n = options.model.startswith("gemma-3n")
    options.rows = options.rows or [r for r in DEFAULT_ROWS if r not in MEDIA_ROWS or not is_3n]
    options.weights = options.weights or ("q4" if options.towers else "Q4_K_M")
    wants_media = options.towers or options.engine or {*MEDIA_ROWS} & {*options.rows}
    options.with_towers = not is_3n or bool(wants_media)
    alone = options.towers or options.engine or options.only == "plexus"
    if is_3n and options.with_towers and not (alone and options.weights in QUANTIZATIONS):
        parser.error("Gemma 3n's media need --towers or --only plexus, with --weights q4 or q8")
    if options.towers and (options.only or not is_3n):
        parser.error("--towers needs a Gemma 3n model, and no --only")
    return options


def plexus_command(folder: Path, options: argparse.Namespace) -> list[str]:
    if options.plexus is None:
        run_logged([ROOT / "tools" / "build"], "plexus-build")
    program = (options.plexus or ROOT / "build" / "bin" / "plexus").resolve()
    command = [program, "serve", "--threads", options.threads, "--model"]
    if options.weights in QUANTIZATIONS:
        command += [folder, "--quantize", options.weights]
        command += [] if options.with_towers else ["--modalities", "text"]
    else:
        command += [llama_cpp.weights(folder, options.weights), "--mmproj"]
        command += [llama_cpp.projector(folder) if options.with_towers else "none"]
    return [str(word) for word in command]


def compare_servers(folder: Path, options: argparse.Namespace) -> str:
    weight_type = QUANTIZATIONS.get(options.weights, options.weights)
    commands = {}
    if options.only != "llama.cpp":
        commands["Plexus"] = plexus_command(folder, options)
    if options.only != "plexus":
        commands["llama.cpp"] = llama_cpp.server_command(
            folder, weight_type, options.threads, options.with_towers
        )
    if options.prepare:
        return ""
    rows = [ROWS[name] for name in dict.fromkeys(options.rows)]
    requests = Requests(tokenizer.one_token_words(folder / "tokenizer.json"))
    table = report.table(rounds.run(commands, rows, options.rounds, requests), list(commands))
    if "llama.cpp" not in commands:
        return f"\n{table}"
    return f"Peer: llama.cpp from llama-cpp-python {llama_cpp.VERSION}, {weight_type}\n\n{table}"


def compare_towers(folder: Path, options: argparse.Namespace) -> str:
    from benchmark import towers  # Importing torch takes seconds.

    results = towers.run(plexus_command(folder, options), folder, options.rounds, options.threads)
    return f"Peer: transformers {version('transformers')}\n\n{report.table(results, towers.NAMES)}"


def time_engine(folder: Path, options: argparse.Namespace) -> str:
    requests = Requests(tokenizer.one_token_words(folder / "tokenizer.json"))
    results = engine.run(plexus_command(folder, options), options.rounds, requests)
    return f"\n{report.table(results, engine.NAMES)}"


def run(options: argparse.Namespace) -> None:
    if options.divergence:
        run_logged([ROOT / "tools" / "build", "logits"], "plexus-build")
        print(f"CPU: {report.cpu_name()}")
        print(divergence.table(ROOT / "build" / "bin" / "logits", options.threads))
        return
    describe = MODELS[options.model]
    folder = cached(cache_folder() / options.model, lambda path: checkpoint.write(describe(), path))
    measure = (
        compare_towers if options.towers else time_engine if options.engine else compare_servers
    )
    comparison = measure(folder, options)
    if comparison:
        print(f"Model: {options.model} at {options.weights}, random weights of the real size")
        print(f"CPU: {report.cpu_name()}; threads: {options.threads}")
        print(f"Rounds: {options.rounds}, shown as median (range)")
        print(comparison)


def main() -> None:
    options = parse_arguments()
    try:
        run(options)
    except (BenchmarkError, OSError) as error:
        sys.exit(f"benchmark: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
