"""What has been released stays. PLEXUS_RECORD=1 adds what is new to the baseline."""

import os
from pathlib import Path

import pytest

from tests.compatibility.surface import SURFACES


@pytest.mark.parametrize("name", SURFACES)
def test_the_baseline_only_grows(name):
    baseline = Path(__file__).with_name("baseline") / f"{name}.txt"
    recorded, found = set(baseline.read_text().splitlines()), set(SURFACES[name]())
    if os.environ.get("PLEXUS_RECORD"):
        recorded |= found
        baseline.write_text("".join(f"{line}\n" for line in sorted(recorded)))
    assert sorted(recorded - found) == [], "these were released, and must keep working"
    assert sorted(found - recorded) == [], "these are new; record them with PLEXUS_RECORD=1"
