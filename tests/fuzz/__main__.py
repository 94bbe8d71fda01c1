"""Compile random programs, and compare them with CPython."""

import argparse
import random
import sys
from contextlib import closing, suppress
from pathlib import Path

from tests.fuzz.campaign import Campaign, Worker
from tests.fuzz.oracle import CHECKS
from tests.fuzz.planted_faults import FAULTS
from tests.fuzz.programs import FAMILIES, cases, takes_any


def parse_options():
    parser = argparse.ArgumentParser("python -m tests.fuzz", description=__doc__)
    add = parser.add_argument
    add("--count", type=int, default=2000, help="how many programs to try")
    add("--seed", type=int, default=random.randrange(10**6))
    add("--family", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    add("--check", nargs="+", choices=CHECKS, default=list(CHECKS))
    add("--plant", choices=FAULTS, help="put a fault in the compiler first")
    add("--keep-going", action="store_true", help="list every failure, and shrink none")
    add("--folder", type=Path, default=Path("build/fuzz"), help="where failing cases are kept")
    add("--replay", type=Path, nargs="+", metavar="CASE", help="try these files instead")
    options = parser.parse_args()
    if not any(takes_any(family, options.check) for family in options.family):
        parser.error("none of these families has any of these checks")
    return options


def replay(worker, options):
    verdicts = {path: worker.try_case(path, options.plant) for path in options.replay}
    for path, verdict in verdicts.items():
        print(f"{path}: {verdict.fault or verdict.refusal or 'passes'}")
    return any(verdict.fault for verdict in verdicts.values())


def search(worker, options):
    print(f"Seed {options.seed}", flush=True)
    options.folder.mkdir(parents=True, exist_ok=True)
    campaign = Campaign(worker, options.folder, options.plant)
    strategy = cases(options.family, options.check)
    with suppress(KeyboardInterrupt):
        campaign.run(strategy, options.count, options.seed, keeps_going=options.keep_going)
    print(campaign.summary(), end="\n\n")
    for path in campaign.failures if options.keep_going else campaign.failures[-1:]:
        print(f"{path}\n\n{path.read_text()}")
    return bool(campaign.failures)


if __name__ == "__main__":
    options = parse_options()
    with closing(Worker()) as worker:
        sys.exit((replay if options.replay else search)(worker, options))
