"""What the examples share: their command line, and saving a plot."""

import argparse
from contextlib import contextmanager
from pathlib import Path

from matplotlib.figure import Figure


def parse_options(script, description, argv, **sizes):
    """`--plot`, and a positive integer option for each of `sizes`."""
    parser = argparse.ArgumentParser(description=description)
    path = Path("build", Path(script).stem + ".png")
    parser.add_argument("--plot", type=Path, default=path, help="default: %(default)s")
    for name, size in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=size, help="default: %(default)s")
    options = parser.parse_args(argv)
    for name in sizes:
        if getattr(options, name) < 1:
            parser.error(f"--{name} must be at least 1")
    return options


@contextmanager
def panels(path, count=1):
    """The axes of a figure, which is saved at the end."""
    figure = Figure(figsize=(max(8, 4 * count), 4), layout="constrained")
    yield figure.subplots(ncols=count)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)
    print(f"The plot is in {path}")
