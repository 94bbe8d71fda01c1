"""Programs of any size, as source text, for measuring how compile time grows."""

import linecache

import numpy as np


def function_of(text, name="f"):
    """The function that `text` defines, with source that the compiler can find."""
    file = f"<generated {hash(text)}>"
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    namespace = {"np": np}
    exec(compile(text, file, "exec"), namespace)
    return namespace[name]


def _function(lines):
    return "def f(x, n):\n" + "".join(f"    {line}\n" for line in lines)


def branches(count):
    lines = ["y = x"]
    for k in range(count):
        lines += [f"if y > {k / count}:", f"    y = np.sin(y) * x + {k}", "else:"]
        lines += [f"    y = y * y - np.exp(x * {k + 2})"]
    return _function([*lines, "return y"]), (0.3, 3)


def early_returns(count):
    lines = ["y = x"]
    for k in range(count):
        lines += [f"if y > {k + 5}:", f"    return np.sin(y) * {k + 2}", "y = np.cos(y) * x"]
    return _function([*lines, "return y"]), (0.3, 3)


def _steps(count):
    """Each line reads the last one and a variable from further back."""
    forms = ["{} * 0.5 + {}", "np.sin({}) * {}", "{} - {} * x", "{} / (2.0 + {} ** 2)"]
    lines = ["v0 = x"]
    lines += [
        f"v{k + 1} = " + forms[k % 4].format(f"v{k}", f"v{max(k - 7, 0)}") for k in range(count)
    ]
    return lines


def scalar_lines(count):
    return _function([*_steps(count), f"return v{count}"]), (0.3, 3)


def array_lines(count):
    return _function([*_steps(count), f"return np.sum(v{count})"]), (np.linspace(0, 1, 100), 3)


def array_updates(count):
    forms = [
        "u[1:] += {} * u[:-1]",
        "u[{1}] = u[n] * {0}",
        "u *= np.sum(u * x) + {}",
        "u -= {} * x",
    ]
    lines = [forms[k % 4].format(1 / (k + 2), k % 100) for k in range(count)]
    return _function(["u = x.copy()", *lines, "return np.sum(u)"]), (np.linspace(0, 0.1, 100), 3)


def nested_loops(depth):
    lines = ["y = 0"]
    for k in range(depth):
        lines += [
            "    " * k + f"for i{k} in range(n):",
            "    " * k + f"    y = np.sin(y) * x + i{k}",
        ]
    return _function([*lines, "return y"]), (0.3, 2)


GROWTH = {
    branches: (20, 200),
    early_returns: (20, 200),
    scalar_lines: (200, 2000),
    array_lines: (200, 2000),
    array_updates: (200, 2000),
    nested_loops: (3, 8),
}
"""Each gives the text of a function and its arguments. With it are a small and a large size."""
