from scipy import constants

from tests.library.rows.table import same

same(lambda key: (constants.value(key), constants.precision(key)), "proton mass", "phlogiston")
