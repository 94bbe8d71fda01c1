"""The primitives, by family. Importing this package fills the registry `anfora.ir.OPS`."""

from anfora.support.importing import import_all

import_all(__name__)
