"""The changelog's recipe opens what version 0.1.0 pickled: transforms of `math.sin`, and more."""

import math
from pathlib import Path

import numpy as np
import pytest

import anfora
from tests.docs.test_pages import blocks
from tests.support.paths import ROOT


def test_transforms_open_and_run():
    exec(*blocks(ROOT / "CHANGELOG.md", "python"), recipe := {})
    with (Path(__file__).parent / "samples/version_0_1_0.pickle").open("rb") as file:
        old = recipe["Upgrader"](file).load()
    found = [old[name](1.0) for name in ("jit", "checkpoint", "to_jax", "grad", "hessian")]
    assert found == pytest.approx([*[math.sin(1)] * 3, math.cos(1), -math.sin(1)])
    assert old["vmap"](np.ones(2)) == pytest.approx([math.sin(1)] * 2)
    assert old["unflatten"]([2.0]) == {"a": 2.0, "n": 3}
    assert old["functions"] == (anfora.grad, anfora.check_grads, anfora.flatten)
