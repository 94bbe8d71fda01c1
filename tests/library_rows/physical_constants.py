from scipy import constants

from library_rows.table import same

same(lambda key: (constants.value(key), constants.precision(key)), "proton mass", "phlogiston")
