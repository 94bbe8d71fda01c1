import numpy as np

from tests.library.rows.table import COMPLEX, EMPTY, I8, LONG, WIDE, M, V, refused, same, smooth

smooth(
    lambda a, x: (
        np.pad(a, 1),
        np.pad(a, (1, 2), constant_values=x),
        np.pad(a, ((0, 2), (1, 1)), constant_values=((x, 1), (2, 3))),
    ),
    (WIDE, 1.5),
    (I8, 2.7),
    (EMPTY, 1),
    (V, 0),
)
smooth(
    lambda a, n: (
        np.pad(a, n, "edge"),
        np.pad(a, n, "wrap"),
        np.pad(a, n, "reflect"),
        np.pad(a, n, mode="symmetric"),
    ),
    (WIDE, 2),
    (I8, (7, 9)),
    (COMPLEX[:1], np.array([[1, 2], [3, 0]])),
    (EMPTY, 1),
    (V, -1),
)
smooth(
    lambda a: (
        np.pad(a, 2, "mean"),
        np.pad(a, (1, 2), "maximum", stat_length=2),
        np.pad(a, (3, 2), "linear_ramp", end_values=(1, -2)),
    ),
    LONG,
    I8[0],
)
same(lambda a: (np.pad(a[0], 1, "median"), np.pad(a, 1, "minimum"), np.pad(a, 1, "empty").shape), M)
same(lambda a, mode: np.pad(a, 1, mode, end_values=1), (V, "edge"), (V, "unknown"))

refused(lambda a: np.pad(a, 1, "reflect", reflect_type="odd"))
