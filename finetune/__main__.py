"""The command line of tools/finetune."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from finetune import InputError, config


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="tools/finetune",
        description="Trains Gemma 3n or Gemma 4 on chat data. Run it again to resume.",
        epilog="docs/finetuning.md has the settings and the data's format.",
    )
    parser.add_argument("config", type=Path, help="a YAML file, such as those in finetune/configs")
    parser.add_argument(
        "changes", nargs="*", metavar="key=value", help="such as data.train=a.jsonl"
    )
    options = parser.parse_args()
    try:
        settings = config.load(options.config, options.changes)
        from finetune.run import run  # Importing torch takes seconds.

        run(settings, sys.argv[1:])
    except (InputError, OSError) as error:
        sys.exit(f"finetune: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
