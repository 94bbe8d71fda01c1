"""Refreshes the listings and counts in docs/rewrites.md from the programs on that page."""

from __future__ import annotations

import ast
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import anfora
from anfora import Report, ir, opt
from anfora.driver.compiler import Request
from anfora.driver.pipeline import optional_names
from anfora.optimizer.rules import RULES
from anfora.report.recorder import Recorder

PAGE = Path(__file__).with_name("rewrites.md")
SECTION = re.compile(
    r"(?P<written>^## `(?P<name>\w+)`\n.*?```python\n(?P<program>.*?)```\n\n<!-- generated -->\n)"
    r".*?(?=<!-- end -->)",
    re.DOTALL | re.MULTILINE,
)


def last_call(program: str, path: Path) -> Request:
    """Run a program up to its last statement, which calls a compiled function."""
    path.write_text(program)
    names: dict[str, Any] = {"__name__": __name__, "anfora": anfora, "np": np}
    *definitions, last = ast.parse(program).body
    exec(compile(ast.Module(definitions, []), path, "exec"), names)
    parts = map(ast.Expression, [last.value.func, *last.value.args])
    compiled, *args = (eval(compile(part, path, "eval"), names) for part in parts)
    return Request(compiled, args, {})


def recorded(request: Request, *disabled: str) -> Recorder:
    recorder, anfora.config.disable = Recorder(), disabled
    try:
        recorder.compile(request)
    finally:
        anfora.config.disable = None
    return recorder


def size(program: ir.Program) -> str:
    graphs = len(program.graphs())
    return f"{len(list(program.nodes()))} in {graphs} graph{'s' * (graphs > 1)}"


def table(*rows: list[str]) -> str:
    lines = [f"| {' | '.join(row)} |\n" for row in rows]
    return "".join([lines[0], "|---" * len(rows[0]) + "|\n", *lines[1:]])


def sizes_by_stage(on: Recorder, off: Recorder) -> str:
    rows = [
        [f"`{stage}`", *(size(ir.parse(Report("", run).ir(stage))) for run in (off, on))]
        for stage in ("simplified", "optimised", "expand_ops", "lowered")
    ]
    return table(["Nodes after", "Turned off", "Turned on"], *rows)


def generated(name: str, request: Request) -> str:
    on = recorded(request)
    off = recorded(request, name) if name in optional_names() else None
    first = next((n for n, step in enumerate(on.steps) if step.fired[name]), None)
    assert first is not None, f"{name} does not fire on its program"
    # A rule shares its step with the others, so take that step as it ends without this rule.
    program = ir.parse(off.steps[first].text if name in RULES else on.steps[first - 1].text)
    opt.run(program, ["fold"])
    before, size_before = ir.to_text(program), size(program)
    assert name in opt.run(program, [name, "fold"]), f"{name} does not fire on its listing"
    counts = (
        sizes_by_stage(on, off)
        if off
        else table(["Nodes before the pass", "After"], [size_before, size(program)])
    )
    after = ir.to_text(program)
    return f"Before:\n\n```anf\n{before}```\n\nAfter:\n\n```anf\n{after}```\n\n{counts}\n"


def page() -> str:
    with tempfile.TemporaryDirectory() as folder:

        def refreshed(section: re.Match[str]) -> str:
            request = last_call(section["program"], Path(folder, f"{section['name']}.py"))
            return section["written"] + generated(section["name"], request)

        return SECTION.sub(refreshed, PAGE.read_text())


if __name__ == "__main__":
    PAGE.write_text(page())
