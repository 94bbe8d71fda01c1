"""`scipy.ndimage.center_of_mass`."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.axes import positions
from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import as_array, refuse
from anfora.library.core.registry import Array


def _centre(masses: Array) -> tuple[Any, ...]:
    total, axes = np.sum(masses), tuple(range(masses.ndim))
    return tuple([np.sum(masses * positions(masses.shape[n], n, len(axes))) / total for n in axes])


@implements_in("scipy.ndimage")
def center_of_mass(input: Array, labels: Array = None, index: Any = None) -> Any:
    image = as_array(input)
    if image.dtype.kind != "f" or image.ndim == 0 or (index is not None and np.ndim(index) > 1):
        refuse("center_of_mass is only supported for real floats, and a flat list of labels")
    if labels is None:
        return _centre(image)
    labels = as_array(labels)
    if index is None or np.ndim(index) == 0:
        return _centre(np.where(labels > 0 if index is None else labels == index, image, 0))
    return [_centre(np.where(labels == label, image, 0)) for label in index]
