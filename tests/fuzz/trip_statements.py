"""Loops whose trips are independent, or nearly, for threads, lanes and second runs."""

from tests.fuzz.writer import Array, M, N


class _Trip:
    """Writes the body of one such loop. Its state is `p`, `q`, and perhaps `own` and `notes`."""

    def __init__(self, w):
        self.w, self.i, self.inner = w, w.name("i"), []
        self.total, self.rows, self.kept = w.name("total"), w.name("r"), w.name("kept")
        self.has_array = self.has_list = False

    def leaf(self):
        w, i = self.w, self.i
        j = w.pick(*self.inner) if self.inner else w.pick("0", "k")
        reads = [f"x[{i}]", f"A[{i}, {j} % m]", f"x[{j} % n]", f"x[idx[{i}]]", f"x[{i} - 1]"]
        reads += [f"own[{w.pick('0', '-1', f'{j} % 19', f'{i} % 19')}]"] * 2 * self.has_array
        return w.pick("p", "q", "p", "s", "0.3", f"0.1 * {j}", f"{self.rows}[{i}, 0]", *reads)

    def number(self, depth=2):
        if depth == 0:
            return self.leaf()
        return self.w.fill(
            *("(0.5 * {x} + {leaf})", "math.sin({x})", "(math.tanh({x}) * {leaf})", "{leaf}"),
            *("({x} / (2.0 + math.cos({leaf})))", "math.log(1.5 + ({x}) ** 2)", "max({x}, {leaf})"),
            *("(math.exp(-({x}) ** 2) if {leaf} > 0.2 else {leaf})", "math.hypot({x}, 0.5)"),
            "math.sqrt({x} + 2.5)",
            x=lambda: self.number(depth - 1),
            leaf=self.leaf,
        )

    def simple(self):
        total, i = self.total, self.i
        column = f"{self.inner[-1]} % m" if self.inner else "0"
        options = ["p = {x}", "q = {x}", "p, q = q, {x}", "p = {x}", f"{total} += {{x}}"]
        options += [f"{self.rows}[{i}, {column}] {self.w.pick('=', '+=')} {{x}}"]
        options += [f"if {{x}} > 0.3:\n    {total} -= {{x}}"]
        options += ["own[{place}] = {x}", "own = np.sin(own) * p", "q = own.sum()"] * self.has_array
        options += ["notes.append({x})", "q = notes[-1]"] * self.has_list
        places = ["0", f"{i} % 19", *(f"{j} % 19" for j in self.inner)]
        self.w.line(self.w.fill(*options, x=self.number, place=lambda: self.w.pick(*places)))

    def statements(self, depth):
        w = self.w
        for _ in range(w.between(1, 3)):
            kind = w.pick("simple", "loop", "branch", "loop") if depth else "simple"
            if kind == "simple":
                self.simple()
            elif kind == "loop":
                self.loop(depth)
            else:
                with w.block(f"if {w.pick(f'{self.leaf()} > 0.1', f'{self.i} % 3', 'k')}"):
                    self.statements(depth - 1)
                with w.block("else"):
                    self.statements(depth - 1) if w.one_in(2) else w.line("pass")

    def loop(self, depth):
        w, i, j = self.w, self.i, self.w.name("j")
        counts = ["m", "3", f"{i} % 4", f"{i} + 1, n", f"abs(idx[{i}])", "m - 1, -1, -1"]
        counts.append(f"{i} % 3 - 1, -1, -1")
        with w.block(f"for {j} in range({w.pick(*counts)})"):
            self.inner.append(j)
            self.statements(depth - 1)
            if w.one_in(3):
                w.line(f"if {self.leaf()} > 0.4:\n    {w.pick('break', 'continue')}")
                self.simple()
            self.inner.pop()


def ensemble(w):
    """Each trip steps a state of its own, and leaves a term, a row or an item."""
    trip = _Trip(w)
    i, total, rows, kept = trip.i, trip.total, trip.rows, trip.kept
    w.line(f"{total}, {kept}, {rows} = 0.0, [0.5], {w.pick('np.zeros((n, m))', 'A * 0.5')}")
    with w.block(f"for {i} in range({w.pick('n', 'n', '1, n', 'n - 1, -1, -1', 'k, n')})"):
        w.line(f"p, q = x[{i}], {w.pick('s', '0.5')}")
        trip.has_array, trip.has_list = w.one_in(4), w.one_in(6)
        w.line("own = np.linspace(0.0, 1.0, 19) * p" * trip.has_array)
        w.line("notes = [p]" * trip.has_list)
        trip.statements(2)
        endings = [f"{total} += p * q", f"{rows}[{i}, 0] = p + q", f"{kept}.append(p - q)"]
        endings += [f"if p > 0.1:\n    {kept}.append(q)", f"{total} = max({total}, p + q)"]
        w.line(w.pick(*endings, *endings[:2]))
    w.arrays.append(Array(rows, (N, M)))
    ends = [total, f"math.sin({total})", f"np.sin({rows}).sum()", f"np.std({kept} + [2.0])"]
    w.line(f"t += {w.pick(total, ' + '.join(ends), ' + '.join(ends[1:]))}")
