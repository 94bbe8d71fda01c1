from scipy.optimize import rosen, rosen_der, rosen_hess

from tests.library.rows.table import LONG, V, same, smooth

smooth(lambda x: (rosen(x),), LONG / 9)
same(lambda x: (rosen_der(x), rosen_hess(x)), LONG, V[:1])
