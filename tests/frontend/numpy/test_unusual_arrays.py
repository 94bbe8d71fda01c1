"""Arrays that are not plain, dense and small, and things that only look like arrays."""

import types
import warnings

import numpy as np
import pytest
import scipy.special

import anfora
from anfora.llvm import externals
from tests.support.compare import difference
from tests.support.harness import assert_gradient, assert_same, assert_same_outcome

VALUES = np.arange(1.0, 13.0).reshape(3, 4) / 7
HUGE = 2**31 + 5


def swapped(array):
    return array.astype(array.dtype.newbyteorder())


def unaligned(array):
    moved = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def field(array):
    records = np.zeros(array.shape, [("tag", "u1"), ("value", array.dtype.newbyteorder())])
    records["value"] = array
    return records["value"]


def backwards(array):
    return array[::-1, ::-1].copy()[::-1, ::-1]


@pytest.fixture
def mapped(tmp_path):
    def map_to_file(array, mode="r+"):
        np.save(path := tmp_path / f"{len(list(tmp_path.iterdir()))}.npy", array)
        return np.load(path, mmap_mode=mode)

    return map_to_file


@pytest.fixture(params=["swapped", "unaligned", "field", "backwards", "mapped", "mapped_swapped"])
def odd(request, mapped):
    on_disk = {"mapped": mapped, "mapped_swapped": lambda array: mapped(swapped(array))}
    return on_disk.get(request.param) or globals()[request.param]


def refusal(function, *args):
    with pytest.raises(anfora.CompileError) as caught:
        anfora.jit(function)(*args)
    return str(caught.value)


# Layouts that machine code cannot read as they are, and files

WEIGHTS = None


def read_write_and_view(x, held, fails):
    x[1] += held["y"][0] * WEIGHTS[2]
    held["y"][:, ::2] *= 2
    WEIGHTS[0, 0] = 9.0
    if fails:
        raise KeyError
    return x, x[::-1, 1:].T, held["y"][1], x[:0], x @ WEIGHTS.T, x[2, 3]


def test_arguments_items_and_globals_are_read_written_and_viewed(odd, monkeypatch):
    def arguments(fails):
        monkeypatch.setitem(globals(), "WEIGHTS", odd(VALUES + 2))
        return odd(VALUES), {"y": odd(VALUES + 1)}, fails

    compiled = anfora.jit(read_write_and_view)
    for fails in (False, True):
        assert_same_outcome(read_write_and_view, lambda: arguments(fails), compiled)  # noqa: B023
        assert WEIGHTS[0, 0] == 9.0
    x, held, _ = arguments(False)
    same, view, *_ = compiled(x, held, False)
    view[0, 0] = -1.0
    assert same is x
    assert x[2, 1] == -1.0


def test_gradient(odd):
    gradient = anfora.grad(lambda x: np.sum(np.asarray(x, float)[1:] ** 2))(odd(VALUES))
    assert difference(gradient, 2 * VALUES * [[0], [1], [1]]) is None


def scale_each(rows):
    for n in range(len(rows)):
        rows[n] *= n
    rows.append(rows[1][::-1])
    return rows[2]


def test_long_list_of_mixed_arrays(mapped):
    makers, compiled = [np.copy, swapped, unaligned, mapped], anfora.jit(scale_each)
    compiled([VALUES.copy() for _ in range(20)])
    assert_same_outcome(scale_each, lambda: [[make(VALUES) for make in makers * 5]], compiled)


def test_one_function_meets_each_kind_in_turn(mapped):
    def describe(x):
        return x.dtype.isnative, x.dtype == np.float64, x + 1

    compiled = anfora.jit(describe)
    for make in [np.copy, swapped, unaligned, mapped] * 2:
        assert_same_outcome(describe, lambda: [make(VALUES)], compiled)  # noqa: B023


def test_parts_of_swapped_complex_numbers_and_integers():
    def rotate(z, counts):
        z *= 1j
        counts += 300
        return z.imag, z.reshape(2, 6)[:, 1::2], counts[0] * 2

    assert_same_outcome(rotate, lambda: (swapped(VALUES + 2j), swapped(np.arange(3, dtype="i2"))))


def test_conversion_to_float_copies_only_a_swapped_array():
    def centre(x):
        x = np.asarray(x, dtype=float)
        x -= 1
        return x

    for make in (swapped, unaligned):
        assert_same_outcome(centre, lambda: [make(VALUES)])  # noqa: B023
    assert_same(lambda x: np.asarray(x, float, copy=False), swapped(VALUES))


def test_copies_of_a_swapped_array_are_in_native_order():
    assert difference(anfora.jit(lambda x: x.copy())(swapped(VALUES)), VALUES) is None


def test_refusals_of_what_would_show_the_byte_order():
    x = swapped(VALUES)
    assert "newbyteorder" in refusal(lambda x, n: (x if n > 0 else -x).dtype.isnative, x, 1.0)
    assert "newbyteorder" in refusal(lambda x: np.zeros(3, x.dtype), x)
    assert "astype" in refusal(lambda x: x.view(float), x)


def add_in_order(target, source):
    for n in range(len(target)):
        target[n] += source[n]
        source[n] += 1


def test_copied_arrays_that_share_memory():
    def twice():
        return [swapped(VALUES[0])] * 2

    def two_fields():
        records = np.ones(4, [("tag", "u1"), ("x", ">f8"), ("y", ">f8")])
        return records["x"], records["y"]

    compiled, x = anfora.jit(add_in_order), swapped(VALUES.ravel())
    for arguments in (twice, two_fields):
        assert_same_outcome(add_in_order, arguments, compiled)
    assert_same_outcome(lambda a, b: a * b, lambda: (x[1:], x[:-1]))
    repeated = np.lib.stride_tricks.as_strided(x, (4,), (0,))
    for arguments in [(x[1:5], x[:4]), (x[:4], x[:4].view(float)), (repeated, np.ones(4))]:
        with pytest.raises(anfora.CompileError, match="shares memory that is written"):
            compiled(*arguments)
    np.testing.assert_array_equal(x, VALUES.ravel())


def test_writes_reach_the_file_only_as_its_mode_allows(mapped):
    def clear(x):
        x[0] = 0

    compiled = anfora.jit(clear)
    for mode, first in [("r+", 0.0), ("c", VALUES[0, 0])]:
        compiled(x := mapped(VALUES, mode))
        assert (x[0, 0], np.load(x.filename)[0, 0]) == (0.0, first)
    for array in (VALUES, swapped(VALUES)):
        with pytest.raises(ValueError, match="read-only"):
            compiled(mapped(array, "r"))


def test_code_cannot_tell_a_memmap_from_a_plain_array_unseen(mapped):
    x = mapped(VALUES)
    assert anfora.jit(lambda x: isinstance(x, np.ndarray))(x)
    for tell in (lambda x: isinstance(x, np.memmap), lambda x: type(x), lambda x: x.flush()):
        assert "np.asarray(array)" in refusal(tell, x)


# Strides and sizes


def test_broadcast_arrays():
    def energy(x):
        return np.sum(x @ x.T) + x[1, 2] ** 2

    def bump(x):
        x[0] += 1
        return x.sum()

    def writable():
        return [np.lib.stride_tricks.as_strided(VALUES[0].copy(), (3, 4), (0, 8))]

    x = np.broadcast_to(VALUES[0], (3, 4))
    assert_gradient(energy, lambda: [x], anfora.grad(energy)(x.copy()))
    for arguments in (lambda: [x], writable):
        assert_same_outcome(bump, arguments)
    with warnings.catch_warnings(action="error"):
        assert anfora.jit(lambda x: x[2, 0])(np.broadcast_arrays(VALUES[0], VALUES)[0]) == x[2, 0]


def test_empty_arrays():
    def use(x, y):
        x[...] = 1
        return x.T @ x, x @ x.T, y.sum(), y[::-1], np.linalg.det(x[:, :0])

    assert_same_outcome(use, lambda: (np.zeros((0, 40)), swapped(np.zeros((2, 0)))))
    assert anfora.grad(lambda x: np.sum(x.T @ x))(np.zeros((0, 40))).shape == (0, 40)


@pytest.mark.thorough
def test_more_elements_than_32_bits_can_count():
    def ends(x):
        x[-1] = 3
        x[2**31 :][1] = 2
        return x.size, x[:: 2**30].sum(), x[np.array([HUGE - 1])], x[::-1][:5]

    assert anfora.jit(lambda x: x.size)(np.broadcast_to(np.int8(1), (2**20, 2**20))) == 2**40
    compiled = anfora.jit(ends)
    assert difference(compiled(np.zeros(HUGE, np.int8)), ends(np.zeros(HUGE, np.int8))) is None
    assert anfora.jit(np.sum)(np.broadcast_to(np.int8(1), HUGE)) == HUGE


def test_blas_with_32_bit_sizes_refuses_a_longer_axis(monkeypatch, tmp_path):
    monkeypatch.setattr(externals, "lapack_integer", lambda: np.dtype(np.int32))
    sparse = np.memmap(tmp_path / "sparse", np.float32, "w+", shape=(5, HUGE))
    with pytest.raises(ValueError, match=r"fewer than 2\*\*31"):
        anfora.jit(lambda x: x @ x.T)(sparse)


# What only looks like an array


class Series:
    """Has the outline of pandas's."""

    __array_ufunc__ = None

    def __init__(self):
        self._values = VALUES

    def to_numpy(self):
        return self._values


class WithUnits(np.ndarray):
    pass


@pytest.mark.parametrize(
    ("make", "advice"),
    [
        (lambda: np.ma.masked_less(VALUES, 1), "array.filled(value)"),
        (lambda: VALUES.view(np.matrix), "np.asarray(matrix)"),
        (lambda: VALUES.view(WithUnits), "np.asarray()"),
        (lambda: VALUES.astype(object), "array.astype(float)"),
        (lambda: np.rec.fromarrays(VALUES, names="a,b,c"), "array['a']"),
        (lambda: np.array(["a"], np.dtypes.StringDType()), "astype"),
        (lambda: swapped(VALUES.astype("f2")), "astype"),
        (Series, ".to_numpy()"),
    ],
)
def test_refusal_says_what_to_pass(make, advice):
    assert advice in refusal(lambda x: x * x, make())
    assert advice in refusal(lambda rows: rows[3] * 2, [make()] * 30)
    assert advice in refusal(lambda holder: holder.x.sum(), types.SimpleNamespace(x=make()))


def test_subclass_does_not_slip_into_the_code_for_plain_arrays():
    (compiled := anfora.jit(lambda x: x * x))(VALUES)
    with pytest.raises(anfora.CompileError, match="matrix"):
        compiled(VALUES.view(np.matrix))


@pytest.mark.parametrize("length", [1, 40])
def test_list_that_holds_itself(length):
    items = []
    items += [items] * length
    assert "holds itself" in refusal(lambda items: len(items[0]), items)


# The C interfaces


def test_key_that_cannot_be_compared_with_the_last_calls_is_just_another_key():
    compiled = anfora.jit(lambda table: sum(table.values()))
    assert compiled({(np.int64(1), 2): 1.0}) == 1.0
    assert compiled({((1, 1), 2): 2.0}) == 2.0


def test_exception_that_a_ufuncs_loop_leaves_set_is_raised():
    compiled = anfora.jit(lambda x: scipy.special.k0(x))
    with scipy.special.errstate(all="raise"), pytest.raises(scipy.special.SpecialFunctionError):
        compiled(-1.0)


def test_callbacks_stay_off_the_pools_threads(monkeypatch):
    monkeypatch.setattr(anfora.config, "num_threads", 2)

    def row_total(row):
        return anfora.pure_callback(float, 0.0, np.sum(np.sin(row)))

    x = np.arange(400_000.0).reshape(40, -1)
    assert difference(anfora.vmap(row_total)(x), np.sin(x).sum(axis=1)) is None


def with_equal_dtypes(a):
    made = np.zeros(2, "q"), np.arange(2, dtype="q"), a.astype("l"), a.astype("q"), np.zeros_like(a)
    return *made, a + 1, a[0] * 2, a[1:], a.sum(), np.concatenate([a, a]), np.arange(3) + a


@pytest.mark.parametrize("codes", ["qlq", "lql", "QLQ"])
def test_longlong_is_not_taken_for_the_int64_that_it_equals(codes):
    compiled = anfora.jit(with_equal_dtypes)
    for code in codes:
        a = np.arange(3, dtype=code)
        assert [x.dtype.char for x in compiled(a)] == [x.dtype.char for x in with_equal_dtypes(a)]
