"""The CUDA back end, on the emulator."""

from tests.support.paths import BIN, unavailable


def plugin(name="cuda"):
    path = BIN.parent / "lib" / f"libplexus_{name}.so"
    if not path.exists():
        unavailable(f"{path.name} was not built; run tools/build --cuda all")
    return path


def emulator():
    return plugin("cuda_emulated")


def emulated(device="cuda:1"):
    """Flags. The second card shows a thread that has not selected its device."""
    return ("--device", device, "--cuda-plugin", emulator())
