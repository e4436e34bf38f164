"""The cache in front of clang-tidy never hides a finding."""

import json
import subprocess

import pytest

from tests.support.paths import TOOLCHAIN
from tools.lib import tidy

EXCUSED = "#include <cstddef>\ninline int* Nothing() { return 0; }  // NOLINT\n"


class Project:
    """One source, which includes one header."""

    def __init__(self, root):
        self.root = root
        self.source, self.header = root / "common" / "a.cc", root / "common" / "a.h"
        self.source.parent.mkdir()
        self.source.write_text('#include "a.h"\n#ifdef WRONG\nint* wrong = 0;\n#endif\n')
        self.header.write_text(EXCUSED)
        self.configure("")

    def configure(self, flags, unit=None):
        file = str(unit or self.source)
        command = f"{TOOLCHAIN}/bin/g++ {flags} -I{self.source.parent} -o a.o -c {file}"
        entry = {"directory": str(self.root), "file": file, "command": command, "output": "a.o"}
        (self.root / "compile_commands.json").write_text(json.dumps([entry]))

    def passes(self, *others):
        return tidy.check([self.source, *others], self.root, self.root / "passes")


@pytest.fixture
def project(tmp_path, monkeypatch):
    if not tidy.CLANG.is_dir():
        pytest.skip("clang-tidy is not installed; tools/lint installs it")
    # Files do not change during one real run, so digests are kept.
    monkeypatch.setattr(tidy, "digest", tidy.digest.__wrapped__)
    (tmp_path / "prelude.h").write_text("#include <cstddef>\n")
    monkeypatch.setattr(tidy, "PRELUDE", tmp_path / "prelude.h")
    project = Project(tmp_path)
    assert project.passes()
    return project


def test_an_unchanged_file_is_checked_once(project, capsys):
    assert project.passes()
    assert "Checking 0 of 1" in capsys.readouterr().out


def test_a_change_to_a_comment_in_a_header_is_seen_on_every_run(project, capsys):
    project.header.write_text(EXCUSED.replace("NOLINT", ""))
    assert not project.passes()
    assert not project.passes()
    assert "modernize-use-nullptr" in capsys.readouterr().out


def test_a_change_of_flags_is_seen(project):
    project.configure("-DWRONG")
    assert not project.passes()


def test_a_missing_header_fails(project):
    project.header.unlink()
    assert not project.passes()


def test_a_source_that_nothing_builds_fails(project, capsys):
    assert not project.passes(project.root / "stray.cc")
    assert "stray.cc" in capsys.readouterr().out


@pytest.fixture
def sibling(project):
    """A second source, in one unit with the first."""
    sibling, unit = project.source.with_name("b.cc"), project.root / "Unity" / "unity_0_cxx.cxx"
    sibling.write_text("#include <cstddef>\n")
    unit.parent.mkdir()
    unit.write_text(f'#include "{project.source}"\n\n#include "{sibling}"\n')
    project.source.write_text("#include <cstddef>\n")
    project.configure("", unit)
    return sibling


def test_a_clean_unit_takes_one_run_and_passes_each_source(project, sibling, monkeypatch, capsys):
    programs, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda c, **o: programs.append(c) or run(c, **o))
    assert project.passes(sibling) and project.passes(sibling)
    assert sum("--quiet" in words for words in programs) == 1
    assert "Checking 0 of 2" in capsys.readouterr().out


@pytest.mark.parametrize("fault", ["int* p = 0;", "#include <cstddef>", "using std::byte;"])
def test_a_finding_in_a_unit_is_given_its_own_file_and_line(project, sibling, fault, capsys):
    sibling.write_text(f"#include <cstddef>\n{fault}\n")
    assert not project.passes(sibling)
    assert f"{sibling}:2:" in capsys.readouterr().out
