"""`Rotation` on the path of a derivative."""

import itertools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import anfora
from tests.library.rows.table import V, reals
from tests.library.scipy.stencils import assert_close, assert_forward, assert_second_order
from tests.library.test_rows import line_of
from tests.support.harness import assert_gradient, assert_same_outcome, copies_of
from tests.support.releases import since

pytestmark = pytest.mark.usefixtures("open_world")
slow = pytest.mark.slow
POINTS, STACK = reals(20, 3), reals(4, 3)
MOUNT, POSES = Rotation.from_rotvec([0.2, -1.0, 0.4]), Rotation.from_rotvec(STACK[::-1])
ACROSS = np.array([0.6, 0.0, -0.8])
NEAR_ZERO = [size * ACROSS for size in (0, 1e-9, 1e-3, 0.2003, 1, 2.5)]
"""Two of them lie where a series gives way to a formula."""


def test_aligning_points():
    def align_points(v):
        return np.sum((Rotation.from_rotvec(v).apply(POINTS) - POINTS[::-1]) ** 2)

    assert_gradient(align_points, copies_of(np.array([0.3, -0.2, 0.5])))


def test_values_and_tangents_of_a_single_rotation():
    def conversions(v):
        r = MOUNT * Rotation.from_rotvec(v).inv()
        return r.as_quat(), r.as_matrix(), r.as_rotvec(), r.magnitude(), MOUNT.apply(v, True)

    assert_forward(conversions, V, *NEAR_ZERO)


def stacked(v):
    r = Rotation.from_mrp(v) * POSES
    parts = r[1].as_quat(), r[1:3].as_mrp(), r[[2, 0]].apply(v[0]) * len(r)
    return *parts, r.as_matrix(), r.as_quat(True, scalar_first=True), r.as_rotvec(degrees=True)


def composed_in_a_loop(v):
    r = Rotation.identity()
    for step in v:
        r *= Rotation.from_rotvec(step, degrees=True)
    return r.as_quat(), sum([pose.apply(v[0]) for pose in Rotation.from_rotvec(v)])


def from_quaternions(v):
    r, s = Rotation.from_quat(v.T, scalar_first=True), Rotation(v[:, 0])
    return Rotation.concatenate([r**0.3, s**-1, MOUNT]).as_quat(), POSES[2].apply(v)


@slow
@pytest.mark.parametrize(
    "function",
    [
        composed_in_a_loop,
        *(
            pytest.param(x, marks=since("scipy", 1, 14, "`scalar_first`"))
            for x in (stacked, from_quaternions)
        ),
    ],
)
def test_values_and_tangents_of_stacks(function):
    assert_forward(function, STACK / 4, step=1e-4)


@slow
def test_from_matrix_takes_the_nearest_rotation():
    turns = [Rotation.from_rotvec(3 * axis + 0.1).as_matrix() for axis in np.eye(3)]
    skewed = [MOUNT.as_matrix() * scales for scales in ([1, 1, 1], [9, 1, 0.1], [1, 1.001, 1])]
    assert_forward(lambda m: (Rotation.from_matrix(m).as_quat(),), np.array(turns + skewed))


@slow
@pytest.mark.parametrize("sequences", [("xyz", "ZXZ"), ("ZXY", "yxy"), ("XZY", "zyx")], ids=str)
def test_euler_angles(sequences):
    def converted(v):
        r = Rotation.from_euler(sequences[0], v)
        return r.as_quat(), r.as_euler(sequences[0]), r.as_euler(sequences[1], degrees=True)

    assert_forward(converted, reals(12, 3), step=1e-4)


@slow
@pytest.mark.parametrize("seq", ["XYZ", "zxz"])
@since("scipy", 1, 17, "`suppress_warnings`")
def test_quarter_and_half_turns_keep_scipys_signs(seq):
    def converted(scale, quat):
        r = Rotation.from_quat(quat)
        angles, again = r.as_euler(seq, suppress_warnings=True), Rotation.from_matrix(r.as_matrix())
        return scale, (angles, r.as_rotvec(), r.as_mrp(), r.as_quat(True), again.as_matrix())

    quat = np.array([*itertools.product([-1.0, 0.0, 1.0], repeat=4)])
    quat = quat[quat.any(1)]
    got = anfora.grad(converted, has_aux=True)(1.0, quat)[1]
    for part, expected in zip(got, converted(1.0, quat)[1], strict=True):
        assert_close(part, expected, 1e-14)


@slow
@pytest.mark.parametrize("seq", ["xyz", "ZYX"])
def test_gimbal_lock_has_values_but_no_derivative(seq):
    def angles(v):
        return Rotation.from_euler(seq, v).as_euler(seq)

    def beside(scale, v):
        return scale * scale, angles(v)

    locked = np.array([[0.3, np.pi / 2, 0.5], [0.3, -np.pi / 2, 0.5]])
    with pytest.warns(UserWarning, match="Gimbal lock"):
        assert_close(anfora.grad(beside, has_aux=True)(1.0, locked)[1], angles(locked), 1e-12)
        with pytest.raises(anfora.CompileError, match="gimbal lock"):
            anfora.grad(lambda v: angles(v)[0])(locked[0])


SMOOTH = [
    lambda v: ((r := Rotation.from_rotvec(v)).apply(V), r.as_rotvec(), r.magnitude() ** 2),
    lambda v: (Rotation.from_matrix(np.eye(3) + np.outer(v, ACROSS + 0.1) / 9).as_quat(),),
    lambda v: (Rotation.from_euler("zx", v[:2]).as_euler("XYZ"),),
]


@slow
@pytest.mark.parametrize("function", SMOOTH, ids=line_of)
def test_second_order_at_and_near_the_identity(function):
    assert_second_order(function, *NEAR_ZERO)


def test_rotation_that_is_returned_is_real():
    def posed(v):
        r = Rotation.from_euler("z", v[0])
        return r.apply(V)[0], r

    r = anfora.grad(posed, has_aux=True)(V)[1]
    assert type(r) is Rotation
    assert r.single
    assert_close(r.as_quat(), posed(V)[1].as_quat(), 1e-15)


ERRORS = [
    lambda v: Rotation.from_quat(0 * v[:, 0]).magnitude(),
    lambda v: Rotation.from_rotvec(v[:, 0]).magnitude(),
    lambda v: Rotation.from_euler("xxy", v[0]).magnitude(),
    lambda v: len(Rotation.from_rotvec(v[0])) * v[0, 0],
    lambda v: Rotation.from_rotvec(v).apply(v[:3])[0, 0],
]


@slow
@pytest.mark.parametrize("function", ERRORS, ids=line_of)
def test_error_is_scipys(function):
    assert_same_outcome(function, copies_of(STACK), anfora.grad(function))


@slow
@since("scipy", 1, 15, "the check of the determinant")
def test_reflection_is_an_error():
    test_error_is_scipys(lambda v: Rotation.from_matrix(v[0, 0] * 0 - np.eye(3)).magnitude())


def test_other_method_is_refused_on_the_path():
    with pytest.raises(anfora.CompileError, match="mean"):
        anfora.grad(lambda v: Rotation.from_rotvec(v).mean().magnitude())(STACK)
