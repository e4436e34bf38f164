"""The archive of tools/gpu-check, unpacked elsewhere and run with a bare environment."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.cuda import barrier, emulator, plugin, without_driver
from tests.support.paths import BIN, IS_SANITIZED, ROOT, SANITIZER_OPTIONS
from tests.support.server import wait_until

MEBIBYTE = 2**20
# ctest runs the whole operation suite.
ONE_TEST = {"GTEST_FILTER": "*.NewMemoryIsZero/*"}
# No test depends on speed.
PATIENT = ("--time-factor", "100")
loads_the_emulator = pytest.mark.skipif(
    IS_SANITIZED, reason="the archive is of the plain build, which cannot load a sanitized plug-in"
)


@pytest.fixture(scope="module")
def archive():
    plugin()
    result = subprocess.run([ROOT / "tools/gpu-check", "--pack"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return Path(result.stdout.splitlines()[-1])


@pytest.fixture(scope="module")
def folder(archive, tmp_path_factory):
    parent = tmp_path_factory.mktemp("unpacked") / "a b"
    parent.mkdir()
    path = f"{ROOT / '.toolchain/package/bin'}:{os.environ['PATH']}"
    subprocess.run(["tar", "-xf", archive], cwd=parent, env={"PATH": path}, check=True)
    (folder,) = parent.iterdir()
    return folder


@pytest.fixture
def check(folder, tmp_path):
    """Returns the exit status and the report. The path holds no program at all."""

    def check(*arguments, **environment):
        result = subprocess.run(
            [folder / "check", *arguments],
            cwd=tmp_path,
            env={"PATH": str(tmp_path / "bin"), **SANITIZER_OPTIONS, **ONE_TEST, **environment},
            capture_output=True,
            text=True,
        )
        assert (result.stderr, result.stdout) == ("", (tmp_path / "gpu-check.txt").read_text())
        return result.returncode, result.stdout

    return check


def endings(report):
    """How each step ended, by its title."""
    rows = re.findall(r"^(ok|FAILED) +\d+ s  (.*)", report.partition("# Summary")[2], re.M)
    return [(title[0], ending) for ending, title in rows]


def test_the_archive_and_the_tracked_files_are_under_64_mib(archive):
    names = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")
    files = [ROOT / name for name in names if (ROOT / name).is_file()]
    assert files
    assert sum(file.stat().st_size for file in [archive, *files]) < 64 * MEBIBYTE


def test_the_check_passes_on_the_cpu(check):
    status, report = check("--device", "cpu", "--quick", *PATIENT, PLEXUS_API_KEY="left over")
    assert status == 0, report
    assert report.count("\nthree one four one five\n") == 2
    assert report.count("beside a request that was cancelled") == 2
    assert report.count("have the same bits alone and among 47 requests") == 4
    assert endings(report) == [(step, "ok") for step in "12334444"]


@loads_the_emulator
def test_every_cuda_step_passes_under_the_emulator(check, tmp_path):
    # The real one needs a card. This one shows what it is asked to run.
    sanitizer = tmp_path / "bin" / "compute-sanitizer"
    sanitizer.parent.mkdir()
    sanitizer.write_text('#!/bin/sh\necho "sanitizing $*"\n')
    sanitizer.chmod(0o755)
    status, report = check("--cuda-plugin", emulator(), "--small", *PATIENT)
    assert status == 0, report
    assert endings(report) == [(step, "ok") for step in "122334444555"]
    assert re.search(r"^Card: Emulated GPU, sm_90.*\nDriver: .*\ncuDNN: 9.* from /", report, re.M)
    assert re.search("^sanitizing .*--error-exitcode 1 .*bin/plexus selftest", report, re.M)
    assert report.count("\nthree one four one five\n") == 2
    assert len(re.findall(r"^Prefill, mean .* x the mark of 39294 \(vLLM, BF16", report, re.M)) == 2
    assert re.findall(r"^Decode, mean .* x the mark of (\d+)", report, re.M) == ["223", "174"]
    assert len(re.findall(r"^Sampling, 640 (logits|masked)", report, re.M)) == 6
    assert len(re.findall(r"^(Audio|Vision) tower", report, re.M)) == 4

    # The self-test's own findings.
    assert "[  PASSED  ] 2 tests" in report
    assert len(re.findall(r"^gemma-\S+-small +\w+, \w+ +\S+  ok$", report, re.M)) == 16
    assert len(re.findall(r"^cu\w+ \w+ +\d+ calls, 0 fallbacks  ok$", report, re.M)) == 2
    assert len(re.findall(r"^(\w+ product|Attention).*%$", report, re.M)) == 18
    assert "\nThe self-test passed.\n" in report


@loads_the_emulator
def test_a_wrong_kernel_is_named(check):
    broken = {"EMULATOR_REMOVED_BARRIER": barrier("tensor_product.cuh", 2)}
    status, report = check("--cuda-plugin", emulator(), "--quick", "--small", *PATIENT, **broken)
    assert status == 1
    # Only `fast` has that kernel.
    assert [step for step, ending in endings(report) if ending == "ok"] == ["4", "4"]
    assert re.search("^FAILED .* MatMul of 1 rows by F32 gives .* the reference", report, re.M)


@without_driver
def test_no_card_is_named_and_the_limits_add_up_to_under_eight_minutes(check):
    status, report = check()
    assert status == 1
    assert re.search("^FAILED .* The device: .*no NVIDIA driver is installed", report, re.M)
    # Stopping a step that ran out of time may take a second more.
    assert int(re.search(r"for at most (\d+) s", report)[1]) + len(endings(report)) < 8 * 60


def test_a_step_that_hangs_is_stopped_and_the_rest_go_on(folder, tmp_path):
    (tmp_path / "bin").mkdir()
    shutil.copy(BIN / "plexus-check", tmp_path / "bin")
    hangs = tmp_path / "bin" / "plexus"
    hangs.write_text(f"#!/bin/sh\nsleep 600 &\necho $! >>'{tmp_path}/children'\nwait\n")
    hangs.chmod(0o755)
    command = [tmp_path / "bin/plexus-check", "--quick", "--time-factor", "0.005"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stdout.partition("# Summary")[2].count("it ran out of time") == 8
    for child in (tmp_path / "children").read_text().split():
        wait_until(lambda: has_ended(child), "a grandchild lives on")  # noqa: B023


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes() == b""
    except OSError:
        return True


@loads_the_emulator
def test_a_library_is_found_among_pythons_packages_or_named_as_missing(check, tmp_path):
    # Under this name, cuDNN is nowhere on the machine.
    renamed = shutil.copy(emulator(), tmp_path / "plugin.so")
    patchelf = ROOT / ".toolchain" / "package" / "bin" / "patchelf"
    rename = ["--replace-needed", "libcudnn.so.9", "libcudnn.so.99", renamed]
    subprocess.run([patchelf, *rename], check=True)
    arguments = ("--cuda-plugin", renamed, "--quick", *PATIENT)
    status, report = check(*arguments)
    assert status == 1
    assert re.search("^FAILED .* The device: .*libcudnn.so.99: cannot open", report, re.M)

    real = re.search(r"libcudnn.so.9 => (\S+)", subprocess.getoutput(f"ldd '{emulator()}'"))[1]
    package = tmp_path / "my env/lib/python3.12/site-packages/nvidia/cudnn/lib"
    package.mkdir(parents=True)
    for library in Path(real).parent.glob("libcudnn*.so.9"):
        (package / library.name.replace("cudnn.so.9", "cudnn.so.99")).symlink_to(library)
    # A card that fails at once keeps the other steps short.
    (tmp_path / "fault").touch()
    environment = {"VIRTUAL_ENV": tmp_path / "my env", "EMULATOR_FAULT_FILE": tmp_path / "fault"}
    report = check(*arguments, **environment)[1]
    assert re.search(rf"^cuDNN: 9\S+ from {re.escape(str(package))}/", report, re.M)


@without_driver
def test_without_a_card_nothing_is_built():
    result = subprocess.run([ROOT / "tools/gpu-check"], capture_output=True, text=True)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert "no NVIDIA driver is installed" in result.stderr


@without_driver
def test_nvcc_alone_builds_a_kernel_from_the_archive(folder):
    cache = (BIN.parent / "CMakeCache.txt").read_text()
    nvcc, host = (
        re.search(rf"^CMAKE_CUDA_{name}:\w+=(.*)", cache, re.M)[1]
        for name in ("COMPILER", "HOST_COMPILER")
    )

    def error_for(architecture):
        environment = os.environ | {"CUDACXX": nvcc, "NVCC_CCBIN": host, "CUDAARCHS": architecture}
        command = [folder / "tools/try-kernel", "norm"]
        return subprocess.run(command, env=environment, capture_output=True, text=True).stderr

    assert error_for("90") == "try-kernel: no NVIDIA driver is installed\n"
    assert re.fullmatch(r"try-kernel: nvcc finds no GPU; .*CUDAARCHS.*\n", error_for(""))

    # The other kernels have all their headers too.
    for source in folder.glob("common/backend/cuda/*/*"):
        for header in re.findall('#include "(.*)"', source.read_text()):
            assert (folder / header).is_file(), header
