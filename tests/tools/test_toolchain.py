"""The toolchain installs whatever the checkout's path, and with either installer."""

import re
import shutil

import pytest

from tests.support.paths import ROOT


@pytest.fixture
def toolchain(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools" / "lib")
    import toolchain

    return toolchain


@pytest.fixture
def place(toolchain, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def place(name):
        (tmp_path / name).mkdir(exist_ok=True)
        return toolchain.toolchain_folder(tmp_path / name)

    return place


def test_a_plain_checkout_holds_its_own(place, tmp_path):
    assert place("plexus-0.1") == tmp_path / "plexus-0.1" / ".toolchain"
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("name", ["my plexus", "plexus(2)", "ann's", "a,b", "a:b", "100%"])
def test_any_other_links_to_a_folder_of_its_own_in_the_cache(place, tmp_path, name):
    folder = place(name)
    assert folder.is_dir() and folder.is_relative_to(tmp_path / "cache")
    assert (tmp_path / name / ".toolchain").resolve() == folder
    assert place(name) == folder != place("another one")


def test_an_emptied_cache_is_made_again(place, tmp_path):
    folder = place("my plexus")
    shutil.rmtree(tmp_path / "cache")
    assert place("my plexus") == folder and folder.is_dir()


def test_a_checkout_that_moves_to_such_a_path_starts_afresh(place, tmp_path):
    (place("plexus") / "build").mkdir()
    (tmp_path / "plexus").rename(tmp_path / "my plexus")
    folder = place("my plexus")
    assert folder.is_relative_to(tmp_path / "cache") and not list(folder.iterdir())


def test_a_cache_with_a_space_too_is_named(place, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my cache"))
    with pytest.raises(SystemExit, match="my cache. Set XDG_CACHE_HOME"):
        place("my plexus")


def test_every_package_is_named_in_a_form_that_both_installers_read(toolchain):
    """micromamba takes name=version=build too, and rattler does not."""
    for file in (ROOT / "environment.yml", *(ROOT / "tools" / "environments").iterdir()):
        packages, _ = toolchain.read_specs(file.read_text())
        assert packages
        for package in packages:
            assert re.fullmatch(r"[\w.-]+(=[\w.]+| ==[\w.]+ \w+\*)?", package), file
