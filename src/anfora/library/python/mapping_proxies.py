"""`types.MappingProxyType`."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from anfora.library.core.by_name import stands_for
from anfora.library.core.intrinsics import refuse, require
from anfora.library.core.registry import implements


@stands_for("types:MappingProxyType")
class MappingProxy:
    __slots__ = ("_mapping",)

    def __init__(self, mapping: Any) -> None:
        self._mapping = mapping

    def __getitem__(self, key: Any) -> Any:
        return self._mapping[key]

    def __contains__(self, key: Any) -> bool:
        return key in self._mapping

    def __iter__(self) -> Any:
        return iter(self._mapping)

    def __reversed__(self) -> Any:
        return reversed(self._mapping)

    def __len__(self) -> int:
        return len(self._mapping)

    def __eq__(self, other: object) -> Any:
        return self._mapping == other

    def __or__(self, other: Any) -> Any:
        return self._mapping | other

    def __ror__(self, other: Any) -> Any:
        return other | self._mapping

    def __repr__(self) -> str:
        refuse("a mappingproxy cannot be shown in compiled code")

    def get(self, key: Any, default: Any = None, /) -> Any:
        return self._mapping.get(key, default)

    def keys(self) -> Any:
        return self._mapping.keys()

    def values(self) -> Any:
        return self._mapping.values()

    def items(self) -> Any:
        return self._mapping.items()

    def copy(self) -> Any:
        return self._mapping.copy()

    __hash__ = None  # type: ignore[assignment]


@implements(MappingProxyType)
def mapping_proxy(mapping: Any) -> Any:
    require(isinstance(mapping, Mapping), TypeError, "mappingproxy() argument must be a mapping")
    return MappingProxy(mapping)
