"""Source to typed graphs, by abstract interpretation. Python's semantics are all here."""

from anfora.frontend.entry import translate
from anfora.support.importing import import_all

for _part in ("numpy", "python", "transforms"):  # Their modules register the intrinsics.
    import_all(f"{__name__}.{_part}")

__all__ = ["translate"]
