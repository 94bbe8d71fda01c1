"""The `anfora` command."""

from __future__ import annotations

import argparse
import io
import os
import re
import runpy
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from anfora import ir, opt
from anfora.doctor import examine
from anfora.doctor.facts import cache_folder, describe_cache
from anfora.driver.compiler import Request, observing
from anfora.driver.pipeline import optional_names, unknown_name
from anfora.driver.settings import split_names
from anfora.errors import CompileError
from anfora.ir.remarks import collecting
from anfora.report import Report
from anfora.report.recorder import Recorder


def main(argv: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    command: Callable[[argparse.Namespace], int] = options.command
    try:
        status = command(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would flush again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="anfora", description="Look into the Anfora compiler.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    optimise = commands.add_parser("opt", help="run passes on an .anf file, and print the result")
    optimise.set_defaults(command=_opt)
    what = optimise.add_mutually_exclusive_group(required=True)
    what.add_argument("file", nargs="?", metavar="FILE", help="an .anf file")
    what.add_argument("--list", action="store_true", help="list the passes and rules")
    optimise.add_argument(
        "--passes", action="extend", type=split_names, default=[], metavar="A,B", help="in order"
    )
    optimise.add_argument("--print-after-each", action="store_true", help="print the IR each time")
    optimise.add_argument("--stats", action="store_true", help="print counts to standard error")

    explain = commands.add_parser("explain", help="run a script, and report on all it compiles")
    explain.set_defaults(command=_explain)
    explain.add_argument(
        "--output",
        type=Path,
        default=Path("anfora-explain"),
        metavar="FOLDER",
        help="where the pages go (default: %(default)s)",
    )
    explain.add_argument("script", type=Path, metavar="SCRIPT")
    explain.add_argument("args", nargs=argparse.REMAINDER, metavar="ARGS", help="for the script")

    cache = commands.add_parser("cache", help="show the cache of compiled code, or clear it")
    cache.set_defaults(command=_cache)
    cache.add_argument("--clear", action="store_true", help="remove the cache's own files")

    doctor = commands.add_parser("doctor", help="describe this installation, and test it")
    doctor.set_defaults(command=_doctor)
    return parser


def _fail(message: object) -> int:
    print(f"anfora: {message}", file=sys.stderr)
    return 1


def _opt(options: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # As `.anf` is, whatever the locale.
    known = opt.passes()
    if options.list:
        for name, summary in known.items():
            print(f"{name + '*' * (name not in optional_names()):28}{summary}")
        print("\n* Required: ANFORA_DISABLE does not take it.")
        return 0
    for name in options.passes:
        if name not in known:
            return _fail(unknown_name(name, known))
    try:
        program = ir.load(options.file)
    except (OSError, ir.ParseError) as error:
        return _fail(error)
    before, fired = _size(program), Counter[str]()
    try:
        for name in options.passes:
            fired.update(opt.run(program, [name]))
            if options.print_after_each:
                print(f"# after {name}\n{ir.to_text(program)}")
    except (ir.InvalidIRError, CompileError) as error:
        return _fail(error)
    if not (options.print_after_each and options.passes):
        print(ir.to_text(program), end="")
    if options.stats:
        counts = [f"{name}: {count}" for name, count in fired.most_common()]
        print(f"nodes: {before} -> {_size(program)}", *counts, sep="\n", file=sys.stderr)
    return 0


def _size(program: ir.Program) -> int:
    return sum(1 for _ in program.nodes())


def _cache(options: argparse.Namespace) -> int:
    try:
        if options.clear:
            folder = cache_folder()
            report = f"removed {folder.clear()} files from {folder.path}"
        else:
            report = describe_cache()
    except (OSError, ValueError) as error:
        return _fail(error)
    print(report)
    return 0


def _doctor(options: argparse.Namespace) -> int:
    return 0 if examine() else 1


def _explain(options: argparse.Namespace) -> int:
    if not options.script.is_file():
        return _fail(f"there is no script {options.script}")
    try:
        options.output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        return _fail(error)
    folder, reports = options.output.resolve(), list[tuple[str, Report]]()

    @contextmanager
    def record(request: Request) -> Iterator[Recorder]:
        with collecting((recorder := Recorder()).remarks):
            yield recorder
        reports.append((request.title, Report(request.title, recorder)))

    try:
        with observing(record):
            return _run_script(options.script, options.args)
    finally:
        for n, (title, report) in enumerate(reports, 1):
            name = re.sub(r"\W+", "-", title).strip("-")[:80]
            path = folder / f"{n}-{name}.html"
            path.write_text(report.html(), encoding="utf-8")
            print(f"\n{report}\n  page: {path}", file=sys.stderr)
        if not reports:
            print("anfora: the script compiled nothing", file=sys.stderr)


def _run_script(script: Path, args: list[str]) -> int:
    """As `python SCRIPT ARGS` would."""
    path = os.path.abspath(script)
    sys.argv = [str(script), *args]
    sys.path.insert(0, os.path.dirname(path))
    try:
        runpy.run_path(path, run_name="__main__")
    except Exception as error:
        frames = error.__traceback__
        while frames is not None and frames.tb_frame.f_code.co_filename != path:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        return 1
    return 0
