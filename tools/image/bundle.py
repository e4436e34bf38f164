"""Copies a program, and the libraries that it loads from a conda environment, into one folder.

Usage: bundle.py PROGRAM ENVIRONMENT FOLDER

The folder can be moved, and needs only the system's C library. This script needs patchelf.
"""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path


def libraries(program: Path, folder: Path) -> dict[str, Path]:
    """The files in `folder` that the program loads, by the names that it asks for."""
    listing = subprocess.check_output(["ldd", program], text=True)
    if missing := re.findall(r"(\S+) => not found", listing):
        sys.exit(f"{program} needs {', '.join(missing)}, which cannot be found")
    found = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (.+) \(", listing)}
    return {name: path for name, path in found.items() if path.is_relative_to(folder)}


def packages(files: set[Path], environment: Path) -> list[str]:
    """A line for each package that the files came from, with its licence."""
    names = {str(file.relative_to(environment)) for file in files}
    records = (json.loads(path.read_text()) for path in environment.glob("conda-meta/*.json"))
    return sorted(
        f"{record['name']} {record['version']} {record['build']}: {record.get('license')}\n"
        for record in records
        if names.intersection(record["files"])
    )


def bundle(program: Path, environment: Path, folder: Path) -> None:
    needed = libraries(program, environment)
    (folder / "bin").mkdir(parents=True)
    (folder / "lib").mkdir()
    for name, path in needed.items():
        shutil.copy(path, folder / "lib" / name)
    copy = Path(shutil.copy(program, folder / "bin"))
    # The libraries already look beside themselves.
    subprocess.run(["patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../lib", copy], check=True)
    if strays := needed.keys() - libraries(copy, folder).keys():
        sys.exit(f"{copy} still loads {', '.join(sorted(strays))} from outside {folder}")
    (folder / "packages.txt").write_text("".join(packages(set(needed.values()), environment)))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    bundle(*(Path(argument).resolve() for argument in sys.argv[1:]))
