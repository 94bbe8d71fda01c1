"""The tables and the chart of `speed.py`.

A row maps each tool to its figures: "ms" a call, "cold" seconds for the first, and "mb" of memory.
"""

import statistics
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

RIVALS = {"jax": "JAX", "torch": "PyTorch", "inductor": "torch.compile"}


class Column(NamedTuple):
    title: str
    of: Callable[[dict], float | None]
    is_ratio: bool = False


def figure(tool, kind="ms"):
    return lambda row: row.get(tool, {}).get(kind)


def ratio(title, above, below):
    return Column(
        title, lambda row: above(row) / below(row) if above(row) and below(row) else None, True
    )


def best_rival(row):
    return min((tool for tool in RIVALS if tool in row), key=lambda t: row[t]["ms"], default=None)


LEAD = ratio("Lead", lambda row: figure(best_rival(row))(row), figure("anfora"))
TABLES = {
    "Value and gradient, ms": [
        Column("Anfora", figure("anfora")),
        *(Column(title, figure(tool)) for tool, title in RIVALS.items()),
        Column("Written adjoint", figure("hand")),
        LEAD,
        ratio("Anfora / `jit`", figure("anfora"), figure("jit")),
    ],
    "Value alone, ms": [
        Column("`jit`", figure("jit")),
        Column("NumPy", figure("python")),
        Column("Numba", figure("numba")),
        ratio("NumPy / `jit`", figure("python"), figure("jit")),
        ratio("Numba / `jit`", figure("numba"), figure("jit")),
    ],
    "First call and peak memory of the gradient": [
        Column("Anfora, s", figure("anfora", "cold")),
        Column("JAX, s", figure("jax", "cold")),
        ratio("JAX / Anfora", figure("jax", "cold"), figure("anfora", "cold")),
        Column("Anfora, MB", figure("anfora", "mb")),
        Column("JAX, MB", figure("jax", "mb")),
    ],
}


def known(column, rows):
    return {name: x for name, row in rows.items() if (x := column.of(row)) is not None}


def number(x):
    return "-" if x is None else f"{x:,.0f}" if x >= 99.95 else f"{x:#.3g}" if x else "0"


def table(columns, rows):
    """In Markdown, without the columns that are empty."""
    columns = [column for column in columns if known(column, rows)]
    lines = [["Program", *(column.title for column in columns)], ["---", *["--:"] * len(columns)]]
    lines += [[f"`{name}`", *(number(c.of(row)) for c in columns)] for name, row in rows.items()]
    if any(column.is_ratio for column in columns):
        for title, summary in [("Geometric mean", statistics.geometric_mean), ("Least", min)]:
            cells = (
                number(summary(known(c, rows).values())) if c.is_ratio else "" for c in columns
            )
            lines.append([title, *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if columns else ""


def tables(rows):
    texts = {title: table(columns, rows) for title, columns in TABLES.items()}
    return "\n\n".join(f"### {title}\n\n{text}" for title, text in texts.items() if text)


def summary(rows):
    leads = known(LEAD, rows).values()
    mean, least = number(statistics.geometric_mean(leads)), number(min(leads))
    return f"geometric mean {mean}\N{MULTIPLICATION SIGN}, least {least}\N{MULTIPLICATION SIGN}"


def draw_chart(rows, path, first_run=None):
    """Each workload's lead, as a bar from 1 on a logarithmic axis.

    `first_run` has the rows of the newest set, from before the compiler was changed for it.
    """
    import matplotlib
    from matplotlib.figure import Figure

    leads = dict(sorted(known(LEAD, rows).items(), key=lambda item: item[1]))
    if not leads:
        raise SystemExit("the chart needs the tool anfora, and one of " + ", ".join(RIVALS))
    chart = Figure(figsize=(7.5, 1.3 + 0.19 * len(leads)), layout="constrained")
    axes = chart.subplots()
    for place, (name, lead) in enumerate(leads.items()):
        axes.barh(place, lead - 1, 0.68, left=1, color="#2a6fb0" if lead >= 1 else "#d1622b")
        label = f"{lead:.2f}\N{MULTIPLICATION SIGN} {RIVALS[best_rival(rows[name])]}"
        end = (max(lead, 1), place)
        axes.annotate(label, end, (4, 0), textcoords="offset points", va="center", fontsize=9)
    low, high = min(*leads.values(), 1) / 1.3, max(*leads.values(), 2) * 2.2
    ticks = [2.0**n for n in range(-10, 11) if low <= 2.0**n <= high]
    axes.set(xscale="log", xlim=(low, high), ylim=(-0.7, len(leads) - 0.3), axisbelow=True)
    axes.set_xticks(ticks, [f"{Fraction(tick)}\N{MULTIPLICATION SIGN}" for tick in ticks])
    axes.set_yticks(range(len(leads)), list(leads), fontsize=9)
    axes.minorticks_off()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.grid(axis="x", color="#e6e6e6")
    axes.axvline(1, color="#333333", linewidth=1)
    axes.set_xlabel("The fastest peer's time over Anfora's. Right of the line, Anfora is faster.")
    title = f"Value and gradient of {len(leads)} programs: {summary(rows)}"
    if first_run:
        title += f"\nThe newest set at its first run: {summary(first_run)}"
    chart.suptitle(title, x=0.02, ha="left", fontweight="bold", fontsize=11)
    # The same figures give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "speed"}):
        chart.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
