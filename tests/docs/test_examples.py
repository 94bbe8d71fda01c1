"""Each example runs at a small size, finds the right answer and draws its plot."""

import runpy
from types import SimpleNamespace

import custom_rule
import hamiltonian_monte_carlo
import inverse_heat
import neural_network
import numpy as np
import option_greeks
import predator_prey
import pytest
import stiff_kinetics
import swing_up

from tests.support.paths import ROOT


@pytest.fixture
def run(tmp_path):
    def run(example, options=""):
        path = tmp_path / "plots" / "plot.png"
        result = example.main([*options.split(), "--plot", str(path)])
        assert path.read_bytes().startswith(b"\x89PNG")
        return result

    return run


def test_predator_prey(run, capsys):
    params, squares, errors = run(predator_prey)
    np.testing.assert_allclose([*params[:4], squares], [0.540, 0.0272, 0.796, 0.0237, 2.019], 2e-3)
    assert capsys.readouterr().out.count("2.0187") == 3

    def misfit(shift):
        return predator_prey.misfit(np.log(params) + shift, pelts)

    (_, pelts), steps = predator_prey.load_pelts(), 1e-4 * np.eye(6)
    hessian = np.zeros((6, 6))
    for i, j in zip(*np.triu_indices(6), strict=True):
        hessian[i, j] = hessian[j, i] = misfit(steps[i] + steps[j]) - squares
    hessian = (hessian - np.add.outer(*[[misfit(step) - squares for step in steps]] * 2)) / 1e-8
    expected = params * np.sqrt(np.diag(2 * squares / 36 * np.linalg.inv(hessian)))
    np.testing.assert_allclose(errors, expected, 0.02)


def test_inverse_heat(run, capsys):
    found, truth = run(inverse_heat, "--cells 20 --iterations 40")
    assert np.mean(abs(found - truth)) < 0.2 * np.mean(abs(1 - truth))
    assert "iteration   20" in capsys.readouterr().out


def test_option_greeks(run):
    estimates, errors, exact = run(option_greeks, "--paths 4000")
    assert np.all(abs(estimates - exact) < 3 * errors)
    assert np.all(errors < 0.05 * exact)


def test_hamiltonian_monte_carlo(run, capsys):
    """Against quadrature, with the schools' own effects integrated out."""
    found = run(hamiltonian_monte_carlo, "--draws 5000 --warmup 300")
    mean, spread = np.mgrid[-15:25:0.25, 0.05:60:0.1]
    variances = hamiltonian_monte_carlo.ERRORS**2 + spread[..., None] ** 2
    squares = (hamiltonian_monte_carlo.EFFECTS - mean[..., None]) ** 2 / variances
    weights = np.exp(-np.sum(squares + np.log(variances), -1) / 2 - mean**2 / 50) / (25 + spread**2)
    expected = [np.average(x, weights=weights) for x in (mean, spread)]
    np.testing.assert_allclose(np.mean(found, axis=1), expected, atol=0.25)
    assert "100% of the draws" in capsys.readouterr().out


def test_neural_network(run):
    assert run(neural_network, "--epochs 20") > 0.97


def test_custom_rule(run):
    first_losses, line = run(custom_rule, "--loans 2000")
    assert list(np.isfinite(first_losses)) == [False, True]
    np.testing.assert_allclose(line, [2, -0.05], 0.15)


def test_topology(run, open_world):
    """It is found by its path, since a benchmark has its name."""
    example = SimpleNamespace(**runpy.run_path(str(ROOT / "examples" / "topology.py")))
    density, history = run(example, "--cells 8 --iterations 30")
    assert history[-1] < 0.5 * history[0]
    assert abs(np.mean(density) - example.FILL) < 0.02


@pytest.mark.slow
def test_stiff_kinetics(run, open_world):
    misses, errors = run(stiff_kinetics)
    assert np.all(abs(misses) < 3 * errors)
    assert np.all(errors < 0.2)


@pytest.mark.slow
def test_swing_up(run):
    found = run(swing_up, "--nodes 40")
    assert found.success and np.max(abs(swing_up.defects(found.x))) < 1e-7
    assert 50 < found.fun < 70


def test_size_must_be_positive(capsys):
    with pytest.raises(SystemExit):
        inverse_heat.main(["--cells", "0"])
    assert "--cells must be at least 1" in capsys.readouterr().err
