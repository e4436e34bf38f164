"""Certificates for the tests' own servers."""

import subprocess

from tests.support.paths import ROOT

OPENSSL = ROOT / ".toolchain" / "build" / "bin" / "openssl"


def self_signed(folder, *names):
    """Writes a certificate that is its own authority, and returns its file and its key's."""
    folder.mkdir(exist_ok=True)
    certificate, key = folder / "tls.crt", folder / "tls.key"
    subjects = ",".join(name if ":" in name else f"DNS:{name}" for name in names)
    request = [OPENSSL, "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-subj", "/CN=test"]
    request += ["-addext", f"subjectAltName={subjects}", "-out", certificate, "-keyout", key]
    subprocess.run(request, check=True, capture_output=True)
    return certificate, key
