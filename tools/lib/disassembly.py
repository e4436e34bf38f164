"""Checks that the hot kernels have the instructions that they were written for.

Usage: disassembly.py PLUGIN

Needs cuobjdump and nvdisasm.
"""

from __future__ import annotations

import re
import subprocess
import sys
from collections import Counter

WIDE_LOAD = r"LDG\S*\.128"
WANTED = {
    "IntegerProduct": [WIDE_LOAD, r"IDP\.4A"],
    "FloatProduct": [WIDE_LOAD, "FFMA"],
    "AttendSplit": [WIDE_LOAD, "FFMA"],
    "AttendTile": [WIDE_LOAD, r"HMMA\.16816\.F32"],
}
LOCAL_MEMORY = r"\b(STL|LDL)\b"


def faults(listing: str) -> list[str]:
    """Of one architecture's code."""
    found = []
    seen: Counter[str] = Counter()
    for function in listing.split("Function : ")[1:]:
        name = function.split()[0]
        if re.search(LOCAL_MEMORY, function):
            found.append(f"{name} uses local memory")
        for kernel, wanted in WANTED.items():
            if kernel in name:
                seen[kernel] += 1
                found += [
                    f"{name} lacks {each}" for each in wanted if not re.search(each, function)
                ]
    return found + [f"there is no {kernel}" for kernel in WANTED if not seen[kernel]]


def main(plugin: str) -> bool:
    def dump(*options: str) -> str:
        return subprocess.check_output(["cuobjdump", *options, plugin], text=True)

    passed = ".ptx" in dump("--list-ptx")
    print(f"{plugin} has {'' if passed else 'no '}PTX")
    for architecture in sorted(set(re.findall(r"sm_\d+", dump("--list-elf")))):
        listing = dump("--dump-sass", "--gpu-architecture", architecture)
        found = faults(listing)
        print(f"{architecture}: {listing.count('Function : ')} kernels", *found, sep="\n  ")
        passed = passed and not found
    return passed


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
