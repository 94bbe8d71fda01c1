"""Many cases, each tried in a worker process, so that a crash or a hang is one more fault."""

import hashlib
import multiprocessing
import textwrap
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress

from anfora.driver.pipeline import optional_names
from anfora.ir import OPS
from tests.fuzz.search import search
from tests.fuzz.trial import Verdict, try_case


class Worker:
    """Starts a process when it needs one."""

    def __init__(self):
        self._pool = None

    def try_case(self, path, planted=None):
        self._pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            return self._pool.submit(try_case, path, planted).result()
        except BrokenProcessPool:
            self.close()
            return Verdict(fault="the process crashed or hung")

    def close(self):
        if self._pool:
            self._pool.shutdown()
        self._pool = None


class _FoundError(Exception):
    pass


class Campaign:
    """A case is a file in `folder` while it runs, and stays there if it shows a fault."""

    def __init__(self, worker, folder, planted=None):
        self._worker, self._folder, self._planted = worker, folder, planted
        self.verdicts = {}
        self.failures = []
        """Paths. After shrinking, the last is the smallest."""

    def run(self, strategy, count, seed, *, shrinks=True, keeps_going=False):
        def check(text):
            if self._fails(text) and not keeps_going:
                raise _FoundError

        with suppress(_FoundError):
            search(strategy, check, count, seed, shrinks=shrinks)

    def _fails(self, text):
        path = self._folder / f"case_{hashlib.sha256(text.encode()).hexdigest()[:10]}.py"
        if path not in self.verdicts:
            path.write_text(text)
            self.verdicts[path] = self._worker.try_case(path, self._planted)
            if fault := self.verdicts[path].fault:
                path.write_text(f"{text}\n{textwrap.indent(fault, '# ')}\n")
            else:
                path.unlink()
        if fault := self.verdicts[path].fault:
            self.failures = [*(other for other in self.failures if other != path), path]
        return bool(fault)

    @property
    def refusals(self):
        return Counter(v.refusal for v in self.verdicts.values() if v.refusal)

    def summary(self):
        verdicts = self.verdicts.values()
        compiled = len(verdicts) - self.refusals.total()
        lines = [f"{len(verdicts)} programs, {compiled} compiled, {len(self.failures)} failed"]
        lines += [f"Refused {n} times: {cause}" for cause, n in self.refusals.most_common()]
        for title, known, reached in (
            ("Ops", OPS, Counter(x for v in verdicts for x in v.ops)),
            ("Rewrites", optional_names(), Counter(x for v in verdicts for x in v.rewrites)),
        ):
            counts = ", ".join(f"{name} {n}" for name, n in reached.most_common())
            missed = ", ".join(sorted(set(known) - set(reached)))
            lines += ["", f"{title}, by programs: {counts}", f"Not reached: {missed}"]
        return "\n".join(lines)
