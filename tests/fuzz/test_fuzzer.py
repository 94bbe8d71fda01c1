"""A few random programs, and proof that the fuzzer finds faults. `make fuzz` runs many more."""

from contextlib import closing

import numpy as np
import pytest

from tests.fuzz.campaign import Campaign, Worker
from tests.fuzz.planted_faults import FAULTS
from tests.fuzz.programs import FAMILIES, cases
from tests.fuzz.search import for_all
from tests.fuzz.smooth_oracle import agree, estimates
from tests.fuzz.smooth_programs import POINTS
from tests.fuzz.trial import Verdict


@pytest.fixture(scope="module")
def worker():
    with closing(Worker()) as started:
        yield started


def test_random_programs_do_what_cpython_does(worker, tmp_path):
    campaign = Campaign(worker, tmp_path)
    for seed, family in enumerate(FAMILIES):
        campaign.run(cases([family]), 2, seed, shrinks=False)
    assert not campaign.failures, campaign.failures[0].read_text()
    assert campaign.refusals.total() < len(campaign.verdicts) / 4, campaign.summary()


def test_smooth_programs_are_smooth():
    """Across a kink, an estimate would depend on its step."""

    def check(text):
        exec(text, module := {})
        for x in map(np.array, POINTS):
            fine, coarse = (estimates(module["f"], x, step) for step in (0.003, 0.004))
            assert all(map(agree, fine, coarse)), x

    for_all(cases(["smooth"]), check, 20)


_SEEDS = {"rule": 7, "derivative": 0, "copy": 0, "class": 0, "tie": 5, "stale": 2}


@pytest.mark.parametrize(("name", "seed"), _SEEDS.items())
def test_planted_fault_is_found(worker, tmp_path, name, seed):
    fault, campaign = FAULTS[name], Campaign(worker, tmp_path, planted=name)
    campaign.run(cases([fault.family], [fault.check]), 100, seed, shrinks=False)
    (case,) = campaign.failures
    assert worker.try_case(case).fault is None


def test_failing_program_is_shrunk(tmp_path):
    class FailsOnSines:
        def try_case(self, path, planted):
            return Verdict("a sine" if "math.sin" in path.read_text() else None)

    campaign = Campaign(FailsOnSines(), tmp_path)
    campaign.run(cases(["control"], ["values"]), 100, 0)
    first, *_, last = (path.read_text() for path in campaign.failures)
    assert "math.sin" in last
    assert len(last) < len(first)


def test_crash_is_a_fault(worker, tmp_path):
    crash = tmp_path / "crash.py"
    crash.write_text("import os\n\nos._exit(1)\n")
    assert "crashed" in worker.try_case(crash).fault
