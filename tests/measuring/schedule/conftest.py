import math

import pytest

from compiler_opt.measuring.schedule import cores, interleaving, rare_work, waits


@pytest.fixture
def fair(monkeypatch):
    """What the trials find depends on the machine."""
    monkeypatch.setattr(interleaving, "_MOST_COST", math.inf)
    monkeypatch.setattr(interleaving, "_LEVELS", (0, math.inf))
    monkeypatch.setattr(interleaving, "_MOST_DISAGREEMENT", 0.5)
    monkeypatch.setattr(rare_work, "_MOST_DISAGREEMENT", 0.3)
    monkeypatch.setattr(rare_work, "_LENGTHS", (10, 12, 12))
    monkeypatch.setattr(rare_work, "_MOST_EXCESS", math.inf)
    monkeypatch.setattr(waits, "_STEADY", math.inf)
    monkeypatch.setattr(waits, "_FEWEST_SAMPLES", 0)
    monkeypatch.setattr(cores.ThreadWatch, "pinning", cores.Pinning.ONE)
