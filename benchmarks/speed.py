"""Time the installed `anfora` beside its peers, and print Markdown tables.

    python benchmarks/speed.py benchmarks/workloads --json speed.json --chart docs/speed.svg
    python benchmarks/speed.py benchmarks/more_workloads --tools python,jit,jax,anfora
    python benchmarks/speed.py tests/corpus/programs
    python benchmarks/speed.py speed.json --chart speed.png

Workloads run at size "large". A program whose `make_args` takes no size has no peers but NumPy.
Each tool has a process of its own; they take turns, and the best time of several rounds counts.
"Lead" is the best time of jax, torch and inductor (torch.compile) over Anfora's. The first call
includes compiling, with an empty cache.

Peak memory is how far the resident size rises over the first calls, from a mark that is set after
compiling, with the inputs in place. So it counts results, temporaries, pools that are kept, and
what BLAS and threads touch, but not the compiler. It is measured only on Linux.
"""

import argparse
import contextlib
import importlib
import inspect
import json
import multiprocessing
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import speed_report
from peak_memory import PeakMemory

PEER_MODULES = {
    "numba": ["numba_versions"],
    "jax": [f"{x}jax_versions" for x in ("", "more_", "third_", "fourth_", "fifth_")],
    "torch": ["torch_versions"],
    "inductor": ["torch_versions"],
    "hand": ["hand_adjoints"],
}
VALUE_ONLY = ("python", "numba", "jit")
TOOLS = (*VALUE_ONLY, *speed_report.RIVALS, "hand", "anfora")
CALLS_FOR_MEMORY = 3


def load(path):
    sys.path.insert(0, str(path.parent))
    return importlib.import_module(path.stem)


def has_sizes(workload):
    return bool(inspect.signature(workload.make_args).parameters)


def arguments(workload):
    return workload.make_args("large") if has_sizes(workload) else workload.make_args()


def prepare(tool, workload, args):
    """A function that builds the call to time, or None where the tool has no version."""
    if tool == "python":
        return lambda: partial(workload.objective, *args)
    if tool in ("jit", "anfora"):
        import anfora

        transform = anfora.jit if tool == "jit" else anfora.value_and_grad
        return lambda: partial(transform(workload.objective), *args)
    modules = (importlib.import_module(f"peers.{name}") for name in PEER_MODULES[tool])
    make = next(
        filter(None, (getattr(module, workload.__name__, None) for module in modules)), None
    )
    return make and partial(make, *args, **({"compile": True} if tool == "inductor" else {}))


def marking_after_compiling(memory):
    """Anfora compiles within its first call, so the mark has to be set from there."""
    from anfora.driver.compiler import observing

    @contextlib.contextmanager
    def compile_and_mark(request):
        yield None  # An observer would bypass the cache.
        memory.mark()

    return observing(compile_and_mark)


def first_calls(tool, workload, build):
    """The call to time, and the figures of its first runs."""
    memory = PeakMemory()
    with marking_after_compiling(memory) if tool == "anfora" else contextlib.nullcontext():
        start = time.perf_counter()
        call = build()
        if tool == "jax":
            memory.mark()
        value = float(call() if tool in VALUE_ONLY else call()[0])
    figures = {"cold": time.perf_counter() - start - memory.seconds_spent}
    if tool in ("anfora", "jax"):
        for _ in range(CALLS_FOR_MEMORY - 1):
            call()
        figures["mb"] = memory.megabytes()
    np.testing.assert_allclose(value, workload.objective(*arguments(workload)), rtol=1e-4)
    return call, figures


def serve(tool, path, pipe):
    """Report the figures of the first calls, then the best time of a batch on each request."""
    workload = load(path)
    build = prepare(tool, workload, arguments(workload))
    if build is None:
        return
    call, figures = first_calls(tool, workload, build)
    pipe.send(figures)
    while pipe.recv():
        times, stop = [], time.perf_counter() + 0.4
        while not times or time.perf_counter() < stop:
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
        pipe.send(min(times))


def measure(path, tools, rounds, caches):
    """The figures by tool. A tool that fails, or has no version of the program, is absent."""
    context = multiprocessing.get_context("spawn")
    workers, row = {}, {}
    for tool in tools:
        os.environ["ANFORA_CACHE_DIR"] = str(caches / tool)  # `jit` would leave the runtime there.
        ours, theirs = context.Pipe()
        worker = context.Process(target=serve, args=(tool, path, theirs))
        worker.start()
        theirs.close()
        with contextlib.suppress(EOFError):
            row[tool], workers[tool] = ours.recv(), (worker, ours)
    for _ in range(rounds):
        for tool, (_, pipe) in workers.items():
            time.sleep(0.15)  # lets the last tool's threads stop spinning
            pipe.send(True)
            row[tool]["ms"] = min(row[tool].get("ms", np.inf), 1e3 * pipe.recv())
    for worker, pipe in workers.values():
        pipe.send(False)
        worker.join()
    return row


def rows_of(path, tools, rounds):
    if path.suffix == ".json":
        return json.loads(path.read_text())
    print(f"timing {path.stem}", file=sys.stderr, flush=True)
    if not has_sizes(load(path)):
        tools = [tool for tool in tools if tool not in PEER_MODULES]
    with tempfile.TemporaryDirectory() as caches:
        return {path.stem: measure(path, tools, rounds, Path(caches))}


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("paths", nargs="+", type=Path, help="programs, folders, or earlier figures")
    parser.add_argument("--tools", default=",".join(TOOLS), type=lambda text: text.split(","))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", type=Path, help="also write the figures here")
    parser.add_argument("--chart", type=Path, help="draw the leads in this .svg or .png file")
    parser.add_argument("--first-run", type=Path, help="the newest set's figures, for the chart")
    options = parser.parse_args()
    if not set(options.tools) <= set(TOOLS):
        parser.error(f"the tools are {', '.join(TOOLS)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if missing := [path for path in options.paths if not path.exists()]:
        parser.error(f"there is no {missing[0]}")
    return options


def main():
    options, rows = parse_options(), {}
    files = [f for p in options.paths for f in (sorted(p.glob("[!_]*.py")) if p.is_dir() else [p])]
    for path in files:
        rows |= rows_of(path.resolve(), options.tools, options.rounds)
        if options.json:
            options.json.write_text(json.dumps(rows))
    print(speed_report.tables(rows))
    if options.chart:
        first_run = options.first_run and json.loads(options.first_run.read_text())
        speed_report.draw_chart(rows, options.chart, first_run)
    return "anfora" not in options.tools or all("anfora" in row for row in rows.values())


if __name__ == "__main__":
    sys.exit(not main())
