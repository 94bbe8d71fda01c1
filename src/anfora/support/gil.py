"""Whether this build of CPython has a global interpreter lock."""

import sys

HAS_GIL = "free-threading" not in sys.version
"""If not, another thread may free an object at any time, unless this one owns a reference."""
