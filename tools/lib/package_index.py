"""Fetches one file of a Python package from the package index, without pip."""

from __future__ import annotations

import fnmatch
import hashlib
import html
import os
import re
import urllib.parse
import urllib.request
from pathlib import Path

TIMEOUT_SECONDS = 120


def download(package: str, pattern: str, folder: Path) -> Path:
    """Saves the file of `package` whose name matches the glob `pattern`, and checks its hash."""
    index = os.environ.get("PIP_INDEX_URL", "https://pypi.org/simple").rstrip("/")
    page = f"{index}/{package}/"
    with urllib.request.urlopen(page, timeout=TIMEOUT_SECONDS) as response:
        links = re.findall(r'href="([^"]+)"', response.read().decode())
    for link in links:
        url, fragment = urllib.parse.urldefrag(urllib.parse.urljoin(page, html.unescape(link)))
        name = url.rpartition("/")[2]
        if not fnmatch.fnmatch(name, pattern):
            continue
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            content = response.read()
        algorithm, _, digest = fragment.partition("=")
        if digest and hashlib.new(algorithm, content).hexdigest() != digest:
            raise OSError(f"{name} does not match the hash that the index gives")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
        return folder / name
    raise FileNotFoundError(f"{page} lists no file like {pattern}")
