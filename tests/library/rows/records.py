import dataclasses

from tests.library.rows.table import V, same


@dataclasses.dataclass
class Pair:
    first: object
    second: object = 2


same(
    lambda x: (
        dataclasses.asdict(Pair(x, [Pair(x[0])])),
        dataclasses.astuple(dataclasses.replace(Pair(x), second=(x[1], 3))),
        [field.name for field in dataclasses.fields(Pair(x))],
        (dataclasses.is_dataclass(Pair(x)), dataclasses.is_dataclass(x)),
    ),
    V,
)
