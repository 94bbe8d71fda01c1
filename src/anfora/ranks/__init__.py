"""What compiled code needs of MPI while it runs. mpi4py is imported only if the user has it."""

from __future__ import annotations

import sys
from typing import Any


def loaded_mpi() -> Any:
    """The module `mpi4py.MPI`, or None if nobody has imported it."""
    return sys.modules.get("mpi4py.MPI")


def is_handle(value: Any) -> bool:
    """Whether this is an object of mpi4py's that no call changes, such as a communicator."""
    if (mpi := loaded_mpi()) is None:
        return False
    is_marker = value is mpi.IN_PLACE or value is mpi.REQUEST_NULL
    return is_marker or isinstance(value, (mpi.Intracomm, mpi.Op, mpi.Datatype))
