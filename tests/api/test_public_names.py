"""What is public must keep working. A line here may be added, or gain an optional parameter."""

import inspect
import re
from pathlib import Path

import anfora
from tests.support.paths import ROOT

PINNED = Path(__file__).with_name("public_names.txt")
MADE_BY_USERS = (
    *(anfora.custom_jvp, anfora.custom_vjp, anfora.opt.Variable),
    *(anfora.ir.Builder, anfora.ir.Constant, anfora.ir.Graph, anfora.ir.Program),
)
"""The constructors of other classes are private."""


def signature_of(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def line_of(name, value):
    is_function = inspect.isroutine(value) or any(value is cls for cls in MADE_BY_USERS)
    return name + signature_of(value) if is_function else name


def exported():
    for module in (anfora, anfora.ir, anfora.opt, anfora.parallel):
        for name in module.__all__:
            yield line_of(f"{module.__name__}.{name}", getattr(module, name))
    for owner in ("config", "custom_jvp", "custom_vjp", "Report"):
        holder = getattr(anfora, owner)
        for name, member in inspect.getmembers(holder if owner != "config" else type(holder)):
            if not name.startswith("_"):
                yield line_of(f"anfora.{owner}.{name}", member)


def test_names_and_signatures_are_as_pinned():
    assert sorted(exported()) == PINNED.read_text().splitlines()


def test_reference_page_has_each_function_and_setting():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    for line in exported():
        if found := re.fullmatch(r"anfora\.(\w+\(.*)|anfora\.config\.(\w+)", line):
            assert f"| `{found[1] or found[2]}` |" in page
