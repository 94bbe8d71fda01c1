"""One case, tried in this process with the compiler set up as the case says."""

import runpy
import signal
import traceback
import warnings
from contextlib import ExitStack
from dataclasses import dataclass, field
from unittest import mock

import anfora
from anfora.driver.compiler import Observer
from anfora.ir import verify
from anfora.ir.remarks import collecting
from anfora.native import jit
from anfora.native.runtime import audit
from tests.fuzz.exact_oracle import call_faults
from tests.fuzz.host_oracle import host_faults
from tests.fuzz.oracle import CHECKS
from tests.fuzz.planted_faults import FAULTS
from tests.fuzz.smooth_oracle import smoothness_faults

_ORACLES = {**CHECKS, "calls": call_faults, "host": host_faults, "smoothness": smoothness_faults}
_MOST_SECONDS = 60
_LOW_THRESHOLDS = {
    "analysis.loops": {"_SHORT_LOOP": 2},
    "autodiff.reverse.branches": {"_LEVELS_PER_TAPE": 2},
    "autodiff.large_states": {"_CACHED_BYTES": 0, "_LEAST_STATE_BYTES": 0},
    "autodiff.masking": {"_LEAST_ELEMENTS": 0},
    "ops.work_sharing": {"LEAST_CHUNK_WORK": 8},
    "lower.tiling": {
        "LEAST_CHUNK_WORK": 8,
        "MOST_CHUNKS": 3,
        "_LEAST_VECTOR_ROWS": 2,
        "_LEAST_WORK_PER_PARTIAL": 0,
        "_TILE_BYTES": 40,
    },
    "lower.fusion": {
        "_LEAST_BAND_ELEMENTS": 2,
        "_LEAST_ROWS": 2,
        "_LEAST_SCATTERS_PER_ELEMENT": 0,
        "_MANY_ROWS": 3,
    },
    "lower.tensor_inlining": {"_MOST_UNROLLED_TERMS": 1},
    "lower.kernels": {"_MOST_UNROLLED": 1, "_MOST_UNROLLED_IF_CHEAP": 2, "_STRIP": 2},
    "frontend.syntax.outlining": {"_LEAST_PROGRAM_STEPS": 0, "_LEAST_HELPER_STEPS": 0},
    "optimizer.inlining": {
        "_MOST_NODES_COPIED": 0,
        "_MOST_GROWTH": -1,
        "_MOST_GROWTH_IN_LOOPS": -1,
    },
    "native.effort": {"_LEAST_DIVIDED_NODES": 0, "_LEAST_COLD_NODES": 40, "_LEAST_ROUTINE_WORK": 0},
    "native.units": {"_UNIT_LINES": 400},
    "native.long_graphs": {"_PART_NODES": 7, "_LEAST_PARTS": 4},
    "lower.splitting": {"_BLOCK": 3, "_LEAST_SAVING": -100},
    "lower.threads": {
        "LEAST_CHUNK_WORK": 8,
        "_LEAST_GAIN": 0,
        "_LEAST_REPEATED_WORK": 0,
        "_LEAST_TRIP_WORK": 0,
        "_LEAST_WORK_PER_TERM": 0,
    },
    "lower.chunks": {"LEAST_CHUNK_WORK": 8, "MOST_CHUNKS": 2, "_WORK_PER_PARTIAL": 0},
    "autodiff.reverse.independence": {"FEW_TRIPS": 2, "_LEAST_WORK": 0},
    "optimizer.tails": {"_LEAST_WORK": 5, "_LEAST_WORK_PER_NUMBER": 0, "_WAVE": 10},
    "optimizer.batching": {"_LEAST_ELEMENTS": 2, "_LEAST_TRIPS": 2},
    "optimizer.write_merging": {"_LEAST_ELEMENTS": 2},
    "optimizer.skewing": {"_STRIP": 3},
}
"""With these, small arrays get the code that is meant for large ones."""


@dataclass
class Verdict:
    fault: str | None = None
    refusal: str | None = None
    ops: set[str] = field(default_factory=set)
    rewrites: set[str] = field(default_factory=set)


def try_case(path, planted=None):
    """A hang ends the process."""
    module, verdict, remarks = runpy.run_path(str(path)), Verdict(), []
    setup = module["SETUP"]
    anfora.config.disable, anfora.config.num_threads = setup["disabled"], 2
    anfora.config.cache = False  # Its keys know nothing of thresholds and planted faults.
    signal.alarm(_MOST_SECONDS)
    before = audit.tally()
    with ExitStack() as stack, warnings.catch_warnings(action="ignore"), collecting(remarks):
        stack.enter_context(_watching(verdict))
        for name, values in _LOW_THRESHOLDS.items() if setup["has_low_thresholds"] else ():
            stack.enter_context(mock.patch.multiple(f"anfora.{name}", **values))
        stack.enter_context(mock.patch.object(jit, "OPTIMISATION_LEVEL", setup["llvm_level"]))
        if planted:
            stack.enter_context(FAULTS[planted].plant())
        try:
            verdict.fault = "\n".join(_ORACLES[setup["check"]](module["f"], setup)) or None
        except anfora.CompileError as error:
            if error.__cause__ is None:
                verdict.refusal = error.args[0]
            else:
                verdict.fault = "".join(traceback.format_exception(error, limit=-8))
    signal.alarm(0)
    verdict.fault = verdict.fault or audit.tally().fault_since(before)
    verdict.rewrites.update("tiles" for remark in remarks if " in tiles" in remark.text)
    return verdict


def _watching(verdict):
    """Notes what fires, and verifies the program after each stage."""
    latest = None

    def after_pass(self, name, program, pipeline):
        nonlocal latest
        latest = program
        verdict.rewrites.update(pipeline.fired)

    def after_stage(self, name):
        verify(latest)
        verdict.ops.update(node.op.name for node in latest.nodes())

    return mock.patch.multiple(Observer, after_pass=after_pass, after_stage=after_stage)
