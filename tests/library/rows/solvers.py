"""SciPy's native solvers. `tests/library/scipy/` has their results, failures and higher orders."""

import numpy as np
from scipy import integrate, optimize

from tests.library.rows.table import same, smooth

smooth(lambda a: (optimize.brentq(lambda x: np.exp(x) - a, 0, 2),), 3.0, 1.0, 9.0)
smooth(lambda a: (optimize.brenth(lambda x: np.exp(x) - a, 0, 2),), 3.0)
smooth(lambda a: (optimize.bisect(lambda x: np.exp(x) - a, 0, 2),), 3.0)
smooth(lambda a: (optimize.newton(lambda x: np.exp(x) - a, 1, np.exp),), 3.0)
smooth(lambda a: (optimize.root_scalar(lambda x: np.exp(x) - a, bracket=(0, 2)).root,), 3.0)
same(lambda a: integrate.quad(np.cos, 0, a)[0], 3.0, -1.0)
same(lambda a: integrate.dblquad(lambda y, x: x * y, 0, a, 0, np.cos)[0], 1.0)
same(lambda a: integrate.tplquad(lambda z, y, x: x * y + z, 0, a, 0, 1, 0, 2)[0], 1.0)
same(lambda a: integrate.solve_ivp(lambda t, y: -a * y, (0, 1), [1, 2]).y, 3.0)
same(lambda a: integrate.odeint(lambda y, t: a, [1], [0, 1, 2]), 3.0)
