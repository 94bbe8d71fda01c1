"""Fills the report's page. All users' text reaches it as JSON, which its script shows as text."""

from __future__ import annotations

import json
import linecache
from importlib import resources
from typing import Any

from anfora.errors import Position
from anfora.report.recorder import Recorder, Row

TOPICS = {
    "python": "Runs in CPython",
    "loop": "Fused loops",
    "copy": "Remaining copies",
    "tape": "Taped values",
}
"""The heading for each topic of remarks."""
_CONTEXT_LINES = 3


def page(title: str, recorder: Recorder) -> str:
    """The report as HTML, with its style, script and data inline."""

    def read(name: str) -> str:
        return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")

    # Without "<", nothing in the data can end its script element or open a comment.
    data = json.dumps(_data(title, recorder), separators=(",", ":")).replace("<", "\\u003c")
    shell = read("page.html").replace("/*style*/", read("page.css"))
    shell = shell.replace("/*script*/", read("drawing.js") + read("page.js"))
    return shell.replace("/*data*/", data)


def _data(title: str, recorder: Recorder) -> dict[str, Any]:
    """What `report/page.js` shows. Steps share most rows, so they refer to rows by number."""
    rows: dict[Row, int] = {}
    for step in recorder.steps:
        for row in step.rows:
            rows.setdefault(row, len(rows))
    positions = [*(row.position for row in rows), *(r.position for r in recorder.remarks)]
    source = _source_lines([place for p in positions if p for place in p.chain()])
    numbers = {line: n for n, line in enumerate(source)}

    def lines(position: Position | None) -> list[int]:
        """A node's own line, then those of the calls that led to it."""
        places = position.chain() if position else ()
        return [numbers[place.file, place.line] for place in places]

    stages = {n: name for name, n in recorder.stages.items()}
    return {
        "title": title,
        "source": [[file, n, linecache.getline(file, n).rstrip()] for file, n in source],
        "rows": [[text, lines(position), *rest] for text, position, *rest in rows],
        "steps": [
            {
                "name": step.name,
                "stage": stages.get(n),
                "seconds": step.seconds,
                "nodes": step.nodes,
                "fired": step.fired,
                "rows": [rows[row] for row in step.rows],
            }
            for n, step in enumerate(recorder.steps)
        ],
        "llvmSeconds": recorder.llvm_seconds,
        "topics": TOPICS,
        "remarks": [[r.topic, lines(r.position), r.text] for r in recorder.remarks],
    }


def _source_lines(places: list[Position]) -> list[tuple[str, int]]:
    """The lines that nodes come from, with a few around each."""
    used: dict[str, set[int]] = {}
    for place in places:
        used.setdefault(place.file, set()).add(place.line)
    shown = []
    for file, lines in used.items():
        count = len(linecache.getlines(file))
        near = {
            line + step for line in lines for step in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)
        }
        shown += [(file, n) for n in sorted(lines | {n for n in near if 1 <= n <= count})]
    return shown
