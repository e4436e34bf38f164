"""The archive and `cmake --install`, as others use them."""

import os
import re
import subprocess
import tarfile

from tests.support.paths import BIN, DEMO, IS_SANITIZED, ROOT, SANITIZER_OPTIONS, TOOLCHAIN
from tests.support.ports import free_ports
from tests.support.server import Server
from tools.parity.request import Request


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_archive_runs_from_anywhere_on_its_own_libraries(tmp_path):
    with tarfile.open(output_of(ROOT / "tools" / "package").splitlines()[-1]) as archive:
        archive.extractall(tmp_path / "a b", filter="data")
    (folder,) = (tmp_path / "a b").iterdir()

    for demo in ("gemma4-digits", "gemma3n-digits"):
        arguments = ("transcribe", "--model", f"demo/{demo}", "demo/gemma4-digits/sample.wav")
        said = output_of("bin/plexus", *arguments, cwd=folder, env={})
        assert said == "three one four one five\n"
    for program in (folder / "bin").iterdir():
        for library in re.findall(r"=> (.+) \(", output_of("ldd", program)):
            assert library.startswith((str(folder), "/lib", "/usr/lib"))
    assert (folder / "LICENSE").is_file()
    for package in ("ffmpeg", "libgrpc", "cli11"):
        assert any((folder / "licenses" / package).iterdir())


def test_another_project_links_to_the_installed_client(tmp_path):
    tools = {**os.environ, "PATH": f"{TOOLCHAIN / 'bin'}:{os.environ['PATH']}"}
    if IS_SANITIZED:
        tools["CXXFLAGS"] = "-fsanitize=address -DNDEBUG_SANITIZER"
        tools["LDFLAGS"] = "-fsanitize=undefined"
    prefix, build = tmp_path / "installed", tmp_path / "build"
    output_of("cmake", "--install", BIN.parent, "--prefix", prefix, env=tools)
    assert (prefix / "include/plexus/v1/chat.proto").is_file()
    source = ROOT / "tests" / "install" / "client_project"
    found_in = f"-DCMAKE_PREFIX_PATH={prefix};{TOOLCHAIN}"
    output_of("cmake", "-GNinja", "-S", source, "-B", build, found_in, env=tools)
    output_of("cmake", "--build", build, env=tools)

    port = free_ports(4)
    with Server(DEMO, "--grpc-port", port) as server:
        said = output_of(build / "client", f"127.0.0.1:{port}", "Hi", env=SANITIZER_OPTIONS)
        assert said == server.chat_text(Request.user("Hi", max_tokens=8))
