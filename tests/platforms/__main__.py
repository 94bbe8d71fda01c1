"""Runs a slice of the suite on other platforms. Unknown options are pytest's."""

import argparse
import os
import shutil
import subprocess
import sys

from tests.platforms.environments import PLATFORMS
from tests.support.paths import ROOT


def prepared(name):
    """The folder of a platform's environment, which is set up if it is missing or out of date."""
    platform, folder = PLATFORMS[name], (ROOT / "build/platforms" / name).resolve()
    stamp = folder / "recipe.txt"
    if not stamp.exists() or stamp.read_text(encoding="utf-8") != platform.recipe():
        if folder.exists():
            shutil.rmtree(folder)
        platform.set_up(folder)
        stamp.write_text(platform.recipe(), encoding="utf-8")
    return folder


def passes_on(name, options):
    print(f"== {name}", flush=True)
    platform, folder = PLATFORMS[name], prepared(name)
    variables = os.environ | platform.variables(folder) | {"PYTHONPATH": os.fspath(ROOT / "src")}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    pytest = "-m", "pytest", "-q", "-p", "tests.platforms.slice", f"--thinning={platform.thinning}"
    # Python under Wine can use pipes, but not every terminal or file.
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = *platform.command(folder), *pytest, *options
    with subprocess.Popen(command, cwd=ROOT, env=variables, **streams) as tests:
        while output := tests.stdout.read1():
            sys.stdout.buffer.write(output)
            sys.stdout.flush()
    return tests.returncode == 0


def main():
    parser = argparse.ArgumentParser("python -m tests.platforms", description=__doc__)
    parser.add_argument("--on", action="append", choices=PLATFORMS, help="by default, all of them")
    arguments, options = parser.parse_known_args()
    names = arguments.on or list(PLATFORMS)
    tools = {tool for name in names for tool in PLATFORMS[name].tools}
    if missing := sorted(tool for tool in tools if not shutil.which(tool)):
        sys.exit(f"Install {', '.join(missing)} first: see docs/platforms.md")
    if failed := [name for name in names if not passes_on(name, options)]:
        sys.exit(f"Tests failed on: {', '.join(failed)}")


main()
