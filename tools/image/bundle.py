"""Copies programs and plug-ins, and the libraries that they load from conda, into one folder.

The folder can be moved, and needs only the system's C library and any libraries that come from
none of the environments named. This script needs patchelf.
"""

from __future__ import annotations

import argparse
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path


def libraries(program: Path, folder: Path, strict: bool = True) -> dict[str, Path]:
    """The files in `folder` that the program loads, by the names that it asks for."""
    listing = subprocess.check_output(["ldd", program], text=True)
    if strict and (missing := re.findall(r"(\S+) => not found", listing)):
        sys.exit(f"{program} needs {', '.join(missing)}, which cannot be found")
    found = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (.+) \(", listing)}
    return {name: path for name, path in found.items() if path.is_relative_to(folder)}


def packages(files: set[Path], environment: Path) -> list[str]:
    """A line for each package that the files came from, with its licence."""
    names = {str(f.relative_to(environment)) for f in files if f.is_relative_to(environment)}
    records = (json.loads(path.read_text()) for path in environment.glob("conda-meta/*.json"))
    return sorted(
        f"{record['name']} {record['version']} {record['build']}: {record.get('license')}\n"
        for record in records
        if names.intersection(record["files"])
    )


def bundle(files: list[Path], environments: list[Path], folder: Path) -> None:
    """Where environments have a library of the same name, the first's is taken."""
    needed: dict[str, Path] = {}
    for environment in reversed(environments):
        for file in files:
            needed |= libraries(file, environment)
    (folder / "bin").mkdir(parents=True)
    (folder / "lib").mkdir()
    for name, path in needed.items():
        shutil.copy(path, folder / "lib" / name)
    copies = [
        Path(shutil.copy(file, folder / ("lib" if ".so" in file.suffixes else "bin")))
        for file in files
    ]
    for file, copy in zip(files, copies):
        # The environments' libraries already look beside themselves.
        if not any(file.resolve().is_relative_to(each) for each in environments):
            search = (
                "$ORIGIN/../lib:/usr/local/cuda/lib64" if "cuda" in copy.name else "$ORIGIN/../lib"
            )
            subprocess.run(["patchelf", "--force-rpath", "--set-rpath", search, copy], check=True)
    for copy in copies:
        if strays := [
            name for each in environments for name in libraries(copy, each, strict=False)
        ]:
            sys.exit(f"{copy} still loads {', '.join(sorted(strays))} from outside {folder}")
    sources = {*needed.values(), *(file.resolve() for file in files)}
    lines = [line for each in environments for line in packages(sources, each)]
    (folder / "packages.txt").write_text("".join(lines))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--environment", type=Path, action="append", required=True)
    arguments = parser.parse_args()
    bundle(arguments.files, [each.resolve() for each in arguments.environment], arguments.folder)
