"""What users are told: of the lines that run in CPython, and of those that are refused."""

import logging
import re
import runpy
import time

import numpy as np
import pytest
import scipy.special
import scipy.stats

import anfora
from anfora.driver import hosted_variant
from tests.frontend.host.foreign import foreign

X = np.linspace(0.1, 1.0, 3)


def with_three_host_ops(x):
    weights = scipy.special.roots_legendre(3)[1]
    print(x)
    scale = scipy.stats.t.ppf(0.9, 4)
    return np.sum(x * x * weights) * scale


def lines_in(text):
    first = with_three_host_ops.__code__.co_firstlineno
    return sorted({int(n) - first for n in re.findall(r"py:(\d+), in with_three", text)})


def test_explain_lists_the_lines_and_has_no_effects(capsys):
    report = str(anfora.explain(anfora.grad(with_three_host_ops), X))
    assert lines_in(report.split("runs in cpython:")[1].split("\n  f")[0]) == [1, 2, 3]
    assert "scipy.special.roots_legendre cannot be compiled" in report
    assert not capsys.readouterr().out


STRICT = {
    "jit": lambda f: anfora.jit(f, strict=True)(X),
    "grad": lambda f: anfora.grad(f, strict=True)(X),
    "value_and_grad": lambda f: anfora.value_and_grad(f, strict=True)(X),
    "jvp": lambda f: anfora.jvp(f, (X,), (X,), strict=True),
    "vjp": lambda f: anfora.vjp(f, X, strict=True),
    "jacobian": lambda f: anfora.jacobian(f, strict=True)(X),
    "hessian": lambda f: anfora.hessian(f, strict=True)(X),
    "hvp": lambda f: anfora.hvp(f, strict=True)(X, X),
    "vmap": lambda f: anfora.vmap(f, strict=True)(np.array([X, X])),
    "checkpoint": lambda f: anfora.checkpoint(f, strict=True)(X),
    "inherited": lambda f: anfora.grad(anfora.jit(f, strict=True))(X),
}


@pytest.mark.parametrize("name", STRICT)
def test_strictness_refuses_all_the_lines_at_once(name, capsys):
    with pytest.raises(anfora.CompileError) as caught:
        STRICT[name](with_three_host_ops)
    assert lines_in(str(caught.value)) == [1, 2, 3]
    assert not capsys.readouterr().out


def test_a_function_may_opt_out_of_the_setting(monkeypatch):
    monkeypatch.setattr(anfora.config, "strict", True)
    with pytest.raises(anfora.CompileError):
        anfora.jit(with_three_host_ops)(X)
    assert anfora.jit(with_three_host_ops, strict=False)(X) == pytest.approx(with_three_host_ops(X))


def test_one_error_names_each_cut_as_it_is_written():
    def run(x):
        first = scipy.special.ker(x)
        return np.sum(first * scipy.stats.trim_mean(x, 0.1))

    with pytest.raises(anfora.CompileError) as caught:
        anfora.grad(run)(X)
    assert str(caught.value).startswith("scipy.special.ker cannot be compiled")
    assert "- scipy.stats.trim_mean cannot be compiled" in str(caught.value)


def test_an_error_within_a_package_leads_with_the_users_line(tmp_path):
    (folder := tmp_path / "site-packages").mkdir()
    (folder / "deep.py").write_text("def inner(x):\n    return float(repr(x))\n")
    inner = runpy.run_path(str(folder / "deep.py"))["inner"]
    with pytest.raises(anfora.CompileError) as caught:
        anfora.grad(lambda x: inner(x))(1.0)
    lines = str(caught.value).splitlines()
    assert __file__ in lines[1] and "which gets to" in lines[4] and "deep.py:2" in lines[4]
    assert "anfora.overload" in lines[-1]


def test_one_warning_names_the_line_that_takes_the_time(monkeypatch):
    monkeypatch.setattr(hosted_variant, "LONG_SECONDS", 0.0)
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    clock = [0.0]
    slow = foreign(lambda: clock.append(clock.pop() + 5))
    compiled = anfora.jit(lambda: slow())
    with pytest.warns(RuntimeWarning, match="runs in CPython") as caught:
        for _ in range(3):
            compiled()
    assert [(x.filename, x.lineno) for x in caught] == [
        (__file__, compiled.__wrapped__.__code__.co_firstlineno)
    ]


def test_an_arm_that_cannot_be_compiled_unrolls_nothing():
    def run(x, steps):
        for n in range(steps):
            x = np.sin(x)
            if n > 1000:
                logging.warning("%s", eval("x"))
        return x

    compiled = anfora.jit(run)
    assert anfora.explain(compiled, 1.0, 60).ir("source").count("sin(") <= 2
    assert compiled(1.0, 60) == run(1.0, 60)
    with pytest.raises(anfora.CompileError, match="eval"):
        compiled(1.0, 2000)


def test_a_flag_that_steers_is_a_constant():
    def solve(x, full_output=False):
        return (x * x, {"text": eval("x")}) if full_output else x * x

    compiled = anfora.grad(lambda x, flag: solve(x, flag) + solve(x))
    assert compiled(1.5, False) == 6.0
    assert "branch" not in anfora.explain(compiled, 1.5, False).ir("source")
