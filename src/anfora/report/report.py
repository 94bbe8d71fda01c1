"""`anfora.explain`, and the report that it gives."""

from __future__ import annotations

import html
from collections import Counter
from typing import Any

from anfora.driver.dispatch import Compiled
from anfora.report.page import TOPICS, page
from anfora.report.recorder import Recorder


class Report:
    """What the compiler did for one call. Made by `explain`."""

    __module__ = "anfora"

    def __init__(self, title: str, recorder: Recorder) -> None:
        self._title, self._recorder = title, recorder

    @property
    def fired(self) -> Counter[str]:
        """How often each rule fired and how much each pass changed, by name. Others give 0."""
        return sum((step.fired for step in self._recorder.steps), Counter())

    def ir(self, stage: str = "optimised") -> str:
        """The IR as `.anf` text, after a stage or after the last run of a pass.

        The stages are "source", "simplified", "optimised" and "lowered". "llvm" gives LLVM text.
        """
        recorder = self._recorder
        if stage == "llvm":
            return recorder.llvm
        places = {**{step.name: n for n, step in enumerate(recorder.steps)}, **recorder.stages}
        if stage not in places:
            names = ", ".join(dict.fromkeys([*recorder.stages, "llvm", *places]))
            raise ValueError(f"there is no stage called {stage!r}; choose from {names}")
        return recorder.steps[places[stage]].text

    def html(self) -> str:
        """The whole report as one page that needs no network."""
        return page(self._title, self._recorder)

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and script apart from the notebook's.
        return (
            f'<iframe sandbox="allow-scripts" style="width: 100%; height: 720px; border: 0" '
            f'srcdoc="{html.escape(self.html())}"></iframe>'
        )

    def __repr__(self) -> str:
        recorder = self._recorder
        seconds = sum(step.seconds for step in recorder.steps) + recorder.llvm_seconds
        sizes = (f"{recorder.steps[n].nodes} {stage}" for stage, n in recorder.stages.items())
        fired = (f"{name} {count}" for name, count in self.fired.most_common())
        lines = [f"{self._title}: compiled in {seconds:.2f} s"]
        lines += [f"  nodes: {', '.join(sizes)}", f"  fired: {', '.join(fired)}"]
        for topic, heading in TOPICS.items():
            remarks = [remark for remark in recorder.remarks if remark.topic == topic]
            lines += [f"  {heading.lower()}:"] * bool(remarks)
            lines += [
                f"    {remark.position or 'unknown line'}: {remark.text}" for remark in remarks
            ]
        return "\n".join(lines)


def explain(compiled: Any, /, *args: Any, **kwargs: Any) -> Report:
    """Compile a result of `jit`, `grad` or another transform for this call, and give a `Report`.

    Nothing that has an effect is run. So the code after such a step in CPython is only shown once
    the function has been called.
    """
    if isinstance(getattr(compiled, "__func__", None), Compiled):
        compiled, args = compiled.__func__, (compiled.__self__, *args)
    if not isinstance(compiled, Compiled):
        raise TypeError("explain takes a compiled function: write explain(anfora.jit(f), ...)")
    request, recorder = compiled._studied(args, kwargs), Recorder()
    recorder.compile(request)
    return Report(request.title, recorder)
