"""JAX rivals of fourth_workloads/, with the conventions of ``peers.jax_versions``."""

import dataclasses
import math
import types

# Sets XLA_FLAGS, so comes first.
from peers.jax_versions import _bind, _forward_mode, _recomputed
from peers.third_jax_versions import _add, _compiled, _take

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import erfc


def planet_wobble(params, observations):
    """All nights at once. Only a last Newton step, taken at the root, is differentiated."""
    *columns, names = zip(*observations, strict=True)
    instrument = np.array([list(params["instruments"]).index(name) for name in names], np.int32)
    order = list(params["instruments"])

    def objective(params, day, velocity, error, instrument):
        p = {
            key: jnp.stack([planet[key] for planet in params["planets"]])[:, None]
            for key in params["planets"][0]
        }
        e = p["ecosw"] ** 2 + p["esinw"] ** 2
        mean = 2 * jnp.pi * day / p["period"] + p["phase"]
        mean -= 2 * jnp.pi * jnp.round(mean / (2 * jnp.pi))
        m, ecc = lax.stop_gradient((mean, e))

        def newton(state):
            anomaly = state[0]
            sin, cos = jnp.sin(anomaly), jnp.cos(anomaly)
            step = (anomaly - ecc * sin - m) / (1 - ecc * cos)
            return anomaly - step, anomaly, sin, cos, jnp.abs(step).max()

        # The step that is differentiated squares what error is left.
        start = m + 0.85 * ecc * jnp.sign(m), m, m, m, 1.0
        _, root, sin, cos, _ = lax.while_loop(lambda s: s[-1] >= 1e-10, newton, start)
        shift = (mean + e * sin - root) / (1 - ecc * cos)
        sin, cos = sin + cos * shift, cos - sin * shift
        along, across = (cos - e) / (1 - e * cos) + e, jnp.sqrt(1 - e**2) * sin / (1 - e * cos)
        model = (p["amplitude"] * lax.rsqrt(e) * (along * p["ecosw"] - across * p["esinw"])).sum(0)
        offset, jitter = _take(
            jnp.array([params["instruments"][name] for name in order]), instrument
        ).T
        variance = error**2 + jitter**2
        return 0.5 * jnp.mean(
            (velocity - model - offset) ** 2 / variance + jnp.log(2 * jnp.pi * variance)
        )

    return _bind(jax.value_and_grad(objective), params, *np.array(columns), instrument)


def tree_pruning(params, tree, alignment):
    """All the distinct columns at once, with the tree unrolled."""
    from tree_pruning import BASES

    letters, repeats = np.unique(
        [list(row) for row in alignment.values()], axis=1, return_counts=True
    )
    tips = np.stack([(letters == base) | (letters == "-") for base in BASES], axis=1)
    constant = tips.all(0).sum(0) == 1

    def objective(params, tips, constant, repeats):
        log_lengths, kappa, invariant = params
        rate = jnp.exp(log_lengths)[:, None, None] / (kappa + 2)
        slow, fast = jnp.exp(-4 * rate), jnp.exp(-2 * (kappa + 1) * rate)
        alike = np.kron(np.eye(2), np.ones((2, 2)))
        matrices = list(0.25 + slow * (alike / 2 - 0.25) + fast * (np.eye(4) - alike / 2))

        def partials(node):
            if isinstance(node, str):
                return tips[node]
            return math.prod(matrices[branch] @ partials(child) for branch, child in node)

        return -repeats @ jnp.log(
            (1 - invariant) * partials(tree).mean(0) + invariant / 4 * constant
        )

    return _compiled(
        objective, params, dict(zip(alignment, tips.astype(float), strict=True)), constant, repeats
    )


def feeder_losses(params, parents, impedances, peak_loads, solar, profile):
    """All hours at once. The sweeps are each other's adjoints; the fixed point is implicit."""
    n, parents = len(parents), np.array(parents, np.int32)

    def sweep(x, to, source):
        def bus(x, pair):
            to_row, source_row = (
                lax.dynamic_index_in_dim(x, k, allow_negative_indices=False) for k in pair
            )
            return lax.dynamic_update_index_in_dim(
                x, to_row + source_row, pair[0], 0, allow_negative_indices=False
            ), None

        return lax.scan(bus, x, (to, source))[0]

    buses = np.arange(1, n, dtype=np.int32)
    inward = jax.custom_vjp(lambda x: sweep(x, parents[:0:-1], buses[::-1]))
    outward = jax.custom_vjp(lambda x: sweep(x, buses, parents[1:]))
    inward.defvjp(lambda x: (inward(x), None), lambda _, g: (outward(g),))
    outward.defvjp(lambda x: (outward(x), None), lambda _, g: (inward(g),))

    def square(z):
        return z.real**2 + z.imag**2

    def settle(step, start, scale):
        def again(state):
            new = step(state[0])
            return new, square(new - state[0]).max()

        return lax.while_loop(lambda s: s[1] > 1e-24 * scale, again, (start, jnp.inf))[0]

    def value_and_grad(params, z, loads, solar, profile):
        demands = (loads * profile[:, 0] - solar * profile[:, 1]).conj()

        def currents(params, v):
            return inward((demands * (1 / square(v)) + 1j / n * params[:, None]) * v)

        def update(params, v):
            return 1.02 - outward(z * currents(params, v))

        def cost(params, v):
            violation = jnp.maximum(jnp.abs(jnp.sqrt(square(v)) - 1) - 0.03, 0.0)
            total = jnp.sum(z.real * square(currents(params, v)) + 20 / n * violation**2)
            return total / len(profile) + 0.005 * jnp.mean(params**2)

        v = settle(lambda v: update(params, v), jnp.full(demands.shape, 1.02 + 0j), 1.0)
        value, (direct, seed) = jax.value_and_grad(cost, (0, 1))(params, v)
        _, pull_back = jax.vjp(update, params, v)
        adjoint = settle(lambda w: seed + pull_back(w)[1], seed, 1e4 * square(seed).max())
        return value, direct + pull_back(adjoint)[0]

    columns = (np.array(x)[:, None] for x in ([0j, *impedances[1:]], peak_loads, solar))
    return _bind(value_and_grad, params, *columns, np.array(profile))


def warehouse_stock(params, lead_times, margins, demand, lorry):
    """All products at once. Orders enter a shift register at the place of their lead time."""
    entry = np.arange(1, max(lead_times) + 1)[:, None] == np.array(lead_times)

    def objective(params, entry, margins, demand):
        def day(state, wanted):
            on_hand, position, pipeline = state
            on_hand += pipeline[0]
            sold = jnp.minimum(on_hand, wanted)
            on_hand, position = on_hand - sold, position - sold
            orders = jnp.maximum(params - position, 0.0)
            orders *= jnp.minimum(1.0, lorry / orders.sum())
            pipeline = jnp.where(entry, orders, jnp.pad(pipeline[1:], ((0, 1), (0, 0))))
            return (on_hand, position + orders, pipeline), jnp.sum(
                0.05 * on_hand + margins * (wanted - sold)
            )

        _, costs = lax.scan(day, (0.8 * params, 0.8 * params, jnp.zeros(entry.shape)), demand)
        settled = costs[len(costs) // 10 :]
        return settled.mean() + 0.5 * settled.std()

    return _bind(jax.value_and_grad(objective), params, entry, margins, demand)


def battery_cycling(params, currents, voltages, dt):
    """One scalar scan."""
    from battery_cycling import GRID

    def objective(params, currents, voltages):
        p, grid = types.SimpleNamespace(**params), jnp.array(GRID)
        pulls = [(ohms, 1 - jnp.exp(-dt / seconds)) for ohms, seconds in p.branches]

        def sample(state, row):
            (charge, kelvin, memory, relaxing, error), (amps, measured) = state, row
            arrhenius = jnp.exp(p.activation * (1 / kelvin - 1 / 298.15))
            drawn = amps * dt / (3600 * p.amp_hours)
            charge -= jnp.where(amps > 0, drawn, 0.995 * drawn)
            target = -jnp.sign(amps)
            memory = jnp.where(
                jnp.abs(amps) > 0.05,
                target + (memory - target) * jnp.exp(-60 * jnp.abs(drawn)),
                memory,
            )
            relaxing = [
                x + pull * (ohms * arrhenius * amps - x)
                for x, (ohms, pull) in zip(relaxing, pulls, strict=True)
            ]
            k = jnp.sum(charge >= grid[1:-1])
            share = (charge - grid[k]) / (grid[k + 1] - grid[k])
            ohms, volts = (t[k] + share * (t[k + 1] - t[k]) for t in (p.resistance, p.open_circuit))
            drop = ohms * arrhenius * amps + sum(relaxing)
            kelvin += dt * (drop * amps - p.cooling * (kelvin - 293.0)) / 45.0
            error += (volts + p.hysteresis * memory - drop - measured) ** 2
            return (charge, kelvin, memory, relaxing, error), None

        state, _ = lax.scan(
            sample, (0.9, 293.0, 0.0, [0.0] * len(pulls), 0.0), (currents, voltages)
        )
        return 1e3 * jnp.sqrt(state[-1] / len(currents))

    run = _bind(jax.value_and_grad(objective), dataclasses.asdict(params), currents, voltages)

    def call():
        value, grad = run()
        return value, type(params)(**grad)

    return call


def rotor_blade(params, radii, winds):
    """The winds of a group of stations iterate together, and the fixed point is implicit."""
    from rotor_blade import AIR, BLADES, HUB, TIP

    size = math.gcd(len(radii), 1)

    def objective(params, radii, winds):
        spin = jnp.minimum(7 * winds / TIP, 1.9)
        weights = winds * jnp.exp(-jnp.pi / 4 * (winds / 7.5) ** 2)

        def balance(x, radius, chord, twist):
            through, around = winds * (1 - x[0]), spin * radius * (1 + x[1])
            speed2 = through**2 + around**2
            sin, cos = through * lax.rsqrt(speed2), around * lax.rsqrt(speed2)
            alpha = jnp.arctan(through / around) - twist
            sin_a = sin * jnp.cos(twist) - cos * jnp.sin(twist)
            cos_a = cos * jnp.cos(twist) + sin * jnp.sin(twist)
            stalled = jax.nn.sigmoid(25 * (alpha - 0.25))
            lift = (1 - stalled) * (0.3 + 5.7 * alpha) + stalled * 2.2 * sin_a * cos_a
            drag = 0.008 + 0.1 * alpha**2 + stalled * 1.6 * sin_a**2
            normal, tangential = lift * cos + drag * sin, lift * sin - drag * cos
            loss = 2 / jnp.pi * jnp.arccos(jnp.exp(-BLADES * (TIP - radius) / (2 * radius * sin)))
            load = BLADES * chord / (8 * jnp.pi * radius * loss * sin)
            k = load * normal / sin
            heavy = jnp.maximum(k, 0.25)
            b = 2 + 0.6 / heavy
            axial = jnp.where(k <= 0.25, k / (1 + k), (b - jnp.sqrt(b**2 + 0.16 / heavy - 4)) / 2)
            swirl = load * tangential / (cos - load * tangential)
            score = (
                0.5 * AIR * speed2 * chord * radius * (BLADES * spin * tangential - 0.1 * normal)
            )
            return jnp.stack([axial, swirl]) - x, score

        def settle(stations):
            def relax(state):
                gap, _ = balance(state[1], *stations)
                return state[0] + 1, state[1] + 0.7 * gap, jnp.abs(gap).sum(0).max()

            start = 0, jnp.zeros((2, size, len(winds))).at[0].set(0.2), 1.0
            return lax.while_loop(lambda s: (s[0] < 500) & (s[2] >= 1e-12), relax, start)[1]

        stations = [a[:, None] for a in (radii, params["chord"], params["twist"])]
        fixed = lax.stop_gradient(stations)
        x = (
            lax.map(settle, [a.reshape(-1, size, 1) for a in fixed])
            .swapaxes(0, 1)
            .reshape(2, len(radii), -1)
        )
        _, tangent = jax.linearize(lambda x: balance(x, *fixed), x)
        ((a, c), by_axial), ((b, d), by_swirl) = (
            tangent(jnp.zeros_like(x).at[k].set(1.0)) for k in (0, 1)
        )
        (f, g), score = balance(x, *stations)
        score -= (by_axial * (d * f - b * g) + by_swirl * (a * g - c * f)) / (a * d - b * c)
        return score.sum(0) @ weights / weights.sum() * (TIP - HUB) / len(radii) / 1e6

    return _bind(jax.value_and_grad(objective), params, radii, winds)


def motorway_metering(params, ramps, exit_share, mainline, arrivals):
    """Every cell has a ramp, most of them shut, so that nothing is gathered or scattered."""
    from motorway_metering import (
        ANTICIPATION,
        CRITICAL,
        DT,
        FREE_SPEED,
        JAM,
        LANES,
        LENGTH,
        RAMP_CAPACITY,
        TAU,
    )

    cells = len(exit_share)
    sources = np.zeros((len(mainline), cells))
    sources[:, ramps] = arrivals

    def desired_speed(density):
        return FREE_SPEED * jnp.exp(-jnp.exp(1.87 * jnp.log(density / CRITICAL)) / 1.87)

    def objective(params, exit_share, mainline, arrivals):
        @_recomputed
        def step(state, row):
            (density, speed, queue, spent), (rate, entering, arriving) = state, row
            flow = LANES * density * speed
            room = jnp.minimum(1.0, (JAM - density) / (JAM - CRITICAL))
            admitted = rate * jnp.minimum(arriving + queue / DT, RAMP_CAPACITY * room)
            inflow = jnp.append(entering, flow[:-1]) * (1 - exit_share) + admitted
            behind = jnp.append(speed[0], speed[:-1])
            ahead = jnp.append(density[1:], jnp.minimum(density[-1], CRITICAL))
            change = (desired_speed(density) - speed) / TAU + speed * (behind - speed) / LENGTH
            change -= ANTICIPATION / (TAU * LENGTH) * (ahead - density) / (density + 40)
            speed = jnp.clip(speed + DT * change, 7.0, FREE_SPEED)
            density += DT / (LANES * LENGTH) * (inflow - flow)
            queue += DT * (arriving - admitted)
            return (density, speed, queue, spent + LANES * LENGTH * density + queue), None

        rates = jax.nn.sigmoid(params)
        density, empty = jnp.full(cells, 18.0), jnp.zeros(cells)
        plan = jnp.zeros((len(rates), cells)).at[:, ramps].set(rates)
        rows = jnp.repeat(plan, len(mainline) // len(rates), axis=0), mainline, arrivals
        (*_, spent), _ = lax.scan(step, (density, desired_speed(density), empty, empty), rows)
        return DT * spent.sum() + 0.4 * jnp.sum(jnp.diff(rates, axis=0) ** 2)

    return _bind(jax.value_and_grad(objective), params, exit_share, mainline, sources)


def household_savings(params, grid, income, transition, wealth):
    """The interval and weight of each interpolation also move the cohort, so one search does."""
    states, points = len(transition), len(grid)
    first = np.arange(states, dtype=np.int32)[:, None] * points

    def objective(params, grid, income, transition, wealth):
        patience, aversion, bequest, interest = params

        def search(cash, on_hand):
            return jnp.searchsorted(cash[1:-1], on_hand, "right", method="scan")

        def earlier(marginal, earnings):
            expected = patience * (1 + interest) * transition @ marginal
            cash = jnp.exp(-jnp.log(expected) / aversion) + grid
            on_hand = (1 + interest) * grid + earnings[:, None]
            k = jax.vmap(search)(*lax.stop_gradient((cash, on_hand)))
            low, high = _take(cash.ravel(), first + k), _take(cash.ravel(), first + k + 1)
            share = jnp.clip((on_hand - low) / (high - low), 0.0, 1.0)
            saving = _take(grid, k) + share * _take(jnp.diff(grid), k)
            return jnp.exp(-aversion * jnp.log(on_hand - saving)), (first + k, share)

        def later(mass, rule):
            k, share = rule
            moved = _add(_add(jnp.zeros(mass.size), k, (1 - share) * mass), k + 1, share * mass)
            mass = transition.T @ moved.reshape(mass.shape)
            return mass, (mass @ grid).sum()

        last = jnp.tile(bequest * (grid + 1.0) ** -aversion, (states, 1))
        _, rules = lax.scan(earlier, last, income, reverse=True)
        _, profile = lax.scan(later, jnp.zeros((states, points)).at[:, 0].set(1 / states), rules)
        return jnp.mean((jnp.log1p(profile) - jnp.log1p(wealth)) ** 2)

    return _bind(_forward_mode(objective), params, grid, income, transition, wealth)


def grating_coupler(params, n, steps):
    """The grid is flat, and the curl is stepped in place of the two magnetic fields."""
    from grating_coupler import BORDER, COURANT, PERIOD

    def objective(params):
        padded = jnp.pad(params, 1, mode="edge")
        blurred = (
            padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:] + params
        ) / 5
        eps = 1 + jnp.pad(1.5 * (1 + jnp.tanh(4 * (blurred - 0.5))), (n - len(params)) // 2 - 1)
        update = jnp.pad(COURANT**2 / eps, 1).ravel()
        depth = np.maximum(BORDER - np.minimum(np.arange(n), np.arange(n)[::-1]), 0) / BORDER
        damping = jnp.exp(-0.4 * (depth[:, None] ** 2 + depth**2)).ravel()
        beam = jnp.zeros((n, n)).at[BORDER].set(jnp.exp(-(jnp.linspace(-3, 3, n) ** 2))).ravel()

        def step(state, pulse):
            ez, curl = state
            wide = jnp.pad(ez, n)
            curl += (
                wide[: -2 * n] + wide[2 * n :] + wide[n - 1 : -n - 1] + wide[n + 1 : 1 - n] - 4 * ez
            )
            ez = (ez + update * curl) * damping + beam * pulse
            return (ez, curl), ez[-(BORDER + 1) * n : -BORDER * n]

        cycles = jnp.arange(steps) / PERIOD
        sin, cos = jnp.sin(2 * jnp.pi * cycles), jnp.cos(2 * jnp.pi * cycles)
        pulses = (sin * jnp.exp(-((cycles - 1) ** 2))).reshape(-1, math.gcd(steps, 35))
        stretch = _recomputed(lambda state, pulses: lax.scan(step, state, pulses, unroll=1))
        seen = lax.scan(stretch, (jnp.zeros(n * n),) * 2, pulses)[1].reshape(steps, n)
        power = (cos @ seen) ** 2 + (sin @ seen) ** 2
        return power[n // 4 : n // 2].sum() / power.sum()

    return _compiled(objective, params)


def trial_survival(params, covariates, hospital, stage, days, died):
    """The deaths are put first beforehand, and risks are summed in a table by stage and day."""
    shape = 2, stage.max() + 1, days.max() + 1
    order, events = np.argsort(~died, kind="stable"), died.sum()
    cell = np.ravel_multi_index((~died, stage, days.max() - days), shape)[order].astype(np.int32)
    tied = np.sort(cell[:events])
    fraction = (np.arange(events) - np.searchsorted(tied, tied)) / np.bincount(tied)[tied]

    def objective(params, covariates, hospital, cell, tied, fraction):
        effects, frailty = params
        score = effects @ covariates + _take(frailty, hospital)
        score -= lax.stop_gradient(score.max())
        table = _add(jnp.zeros(math.prod(shape)), cell, jnp.exp(score))
        at_risk = jnp.cumsum(table.reshape(shape).sum(0), axis=1).ravel()
        remaining = _take(at_risk, tied) - fraction * _take(table, tied)
        penalty = 2 * jnp.sum(jnp.sqrt(effects**2 + 1e-4)) + jnp.sum(frailty**2) / (2 * 0.3**2)
        return (penalty - jnp.sum(score[:events] - jnp.log(remaining))) / events

    return _bind(
        jax.value_and_grad(objective),
        params,
        covariates[order].T.copy(),
        hospital[order].astype(np.int32),
        cell,
        tied,
        fraction,
    )


def porous_channel(params, wall, steps):
    """Directions come first, collision is a small matrix product, and streaming a permutation."""
    from porous_channel import CX, CY, FORCE, OPPOSITE, TAU, WEIGHT

    index = np.arange(9 * wall.size, dtype=np.int32).reshape(9, *wall.shape)
    source = np.array([np.roll(index[k], (CX[k], CY[k]), (0, 1)) for k in range(9)]).reshape(9, -1)
    target = np.argsort(source.ravel()).astype(np.int32).reshape(9, -1)
    stream = jax.custom_vjp(lambda f: _take(f.ravel(), source))
    stream.defvjp(lambda f: (stream(f), None), lambda _, g: (_take(g.ravel(), target),))
    to_moments = np.array([np.ones(9), CX, CY])
    relax = (
        np.array([np.ones(9), 3 * CX, 3 * CY, 4.5 * CX**2 - 1.5, 9 * CX * CY, 4.5 * CY**2 - 1.5]).T
        * WEIGHT[:, None]
        / TAU
    )

    def objective(params, wall):
        solidity = (
            jnp.zeros(wall.shape).at[2 : 2 + len(params), 1:-1].set(0.3 * jax.nn.sigmoid(params))
        )
        solidity = jnp.where(wall, 1.0, solidity).ravel()

        @_recomputed
        def step(f, _):
            density, jx, jy = to_moments @ f
            out = relax @ jnp.stack(
                [density, jx, jy, jx**2 / density, jx * jy / density, jy**2 / density]
            )
            out += (1 - 1 / TAU) * f + (3 * FORCE * WEIGHT * CX)[:, None]
            return stream(out + solidity * (np.eye(9)[OPPOSITE] @ f - out)), None

        f, _ = lax.scan(step, jnp.ones(wall.size) * WEIGHT[:, None], length=steps)
        behind = (CX @ f / f.sum(0)).reshape(wall.shape)[len(params) + 3, 1:-1] / (FORCE * steps)
        return behind.std() / behind.mean() - behind.mean()

    return _bind(jax.value_and_grad(objective), params, wall)


def drone_survey(params, photo, point, pixels, control, surveyed):
    """Photographs are differentiated one at a time, with their sightings padded to one length."""
    counts = np.bincount(photo, minlength=len(params["cameras"]))
    used = np.arange(counts.max()) < counts[:, None]
    slot = (
        np.minimum(np.arange(counts.max()), counts[:, None] - 1)
        + (np.cumsum(counts) - counts)[:, None]
    )
    entry = np.argsort(photo, kind="stable")[slot]

    def poses(cameras):
        angle = jnp.linalg.norm(cameras[:, :3], axis=1)[:, None, None]
        turn = jnp.cross(jnp.eye(3), cameras[:, None, :3]) / angle
        return jnp.eye(3) + jnp.sin(angle) * turn + (1 - jnp.cos(angle)) * turn @ turn, cameras[
            :, 3:
        ]

    def misfit(pose, ground, lens, used, seen):
        (rotation, position), (focal, k1, k2, cx, cy) = pose, lens
        x, y, z = rotation @ (ground.T - position[:, None])
        x, y = -x / z, -y / z
        r2 = x**2 + y**2
        scale = 1000 * focal * (1 + k1 * r2 + k2 * r2**2)
        squared = (scale * x + cx - seen[0]) ** 2 + (scale * y + cy - seen[1]) ** 2
        return 4 * jnp.sum(jnp.log1p(squared / 4), where=used) / len(pixels)

    def value_and_grad(params, control, surveyed, *table):
        def anchors(points):
            return jnp.sum((points[control] - surveyed) ** 2) / 0.05**2 / len(pixels)

        def photograph(total, row):
            pose, point, *rest = row
            value, (by_pose, by_ground, by_lens) = jax.value_and_grad(misfit, (0, 1, 2))(
                pose, _take(params["points"], point), params["lens"], *rest
            )
            return (total[0] + value, _add(total[1], point, by_ground), total[2] + by_lens), by_pose

        pose, pull_back = jax.vjp(poses, params["cameras"])
        start = *jax.value_and_grad(anchors)(params["points"]), jnp.zeros(5)
        (value, points, lens), by_pose = lax.scan(photograph, start, (pose, *table))
        return value, {"cameras": pull_back(by_pose)[0], "points": points, "lens": lens}

    table = point[entry].astype(np.int32), used, pixels[entry].swapaxes(1, 2).copy()
    return _bind(value_and_grad, params, control, surveyed, *table)


def regulator_tuning(params, plants, actuators, sensors):
    """One doubling loop gives the covariance and its adjoint, so it is not differentiated."""
    from regulator_tuning import DT

    eye = np.eye(len(actuators))

    def double(state):
        power, covariance, to_go = state
        return (
            power @ power,
            covariance + power @ covariance @ power.T,
            to_go + power.T @ (to_go @ power),
        )

    def objective(params, plants, actuators, sensors):
        gain = params @ sensors
        weight = eye + 0.1 * gain.T @ gain

        def cost(plant):
            inverse = jnp.linalg.inv(eye - DT / 2 * plant)
            mixed = DT * inverse @ actuators @ params
            closed, noise = 2 * inverse - eye - mixed @ sensors, 1e-3 * eye + 0.01 * mixed @ mixed.T
            start = lax.stop_gradient((closed, noise, weight))
            _, covariance, to_go = lax.while_loop(
                lambda s: jnp.sum(s[0] ** 2) > 1e-16, double, start
            )
            first_order = 2 * jnp.sum((to_go @ start[0] @ covariance) * closed) + jnp.sum(
                to_go * noise
            )
            return jnp.sum(weight * covariance) + (first_order - lax.stop_gradient(first_order))

        costs = lax.map(cost, plants)
        return 0.5 * (costs.mean() + costs.max())

    return _bind(jax.value_and_grad(objective), params, np.array(plants), actuators, sensors)


def polyene_bonds(params, site_energies):
    """The energy is stationary in the density, so the iteration is not differentiated."""
    from polyene_bonds import COULOMB, HUBBARD

    def density_matrix(fock):
        occupied = jnp.linalg.eigh(fock, symmetrize_input=False)[1][:, : len(fock) // 2]
        return 2 * occupied @ occupied.T

    def fock_matrix(core, gamma, density):
        return core + jnp.diag(gamma @ density.diagonal()) - 0.5 * density * gamma

    def objective(params, site_energies):
        bonds = jnp.diff(params, axis=0)
        lengths = jnp.linalg.norm(bonds, axis=1)
        huckel = jnp.diag(-2.4 * jnp.exp(-(lengths - 1.4) / 0.75), 1)
        huckel += huckel.T
        gamma = COULOMB * lax.rsqrt(
            sum((x[:, None] - x) ** 2 for x in params.T) + (COULOMB / HUBBARD) ** 2
        )
        core = huckel + jnp.diag(site_energies - gamma.sum(1) + HUBBARD)
        guess, *fixed = lax.stop_gradient((huckel, core, gamma))

        def iterate(state):
            density = density_matrix(fock_matrix(*fixed, state[1]))
            return state[0] + 1, density, jnp.abs(density - state[1]).max()

        start = 0, density_matrix(guess), 1.0
        _, density, _ = lax.while_loop(lambda s: (s[0] < 200) & (s[2] >= 1e-11), iterate, start)
        electronic = (
            0.5 * jnp.sum(density * (core + fock_matrix(core, gamma, density)))
            + jnp.triu(gamma, 1).sum()
        )
        angles = jnp.arccos((bonds[1:] * bonds[:-1]).sum(1) / (lengths[1:] * lengths[:-1]))
        sigma = 20 * jnp.sum((lengths - 1.51) ** 2) + 3 * jnp.sum((angles - jnp.pi / 3) ** 2)
        return (electronic + sigma) / len(params)

    return _bind(jax.value_and_grad(objective), params, site_energies)


def flash_photolysis(params, times, temperatures, spectra):
    """The residual's norm comes from that of the projection, so it is never formed."""
    species = len(params["log_rates"])
    eye, upper = np.eye(species, dtype=bool), np.tri(species, dtype=bool).T

    def objective(params, times, temperatures, spectra):
        width = params["width"]

        def basis(kelvin, origin):
            rates = jnp.exp(params["log_rates"] - params["barriers"] * (298 / kelvin - 1))
            t = times[:, None] - origin
            decays = (
                0.5
                * jnp.exp(0.5 * (rates * width) ** 2 - rates * t)
                * erfc((rates * width - t / width) / np.sqrt(2))
            )
            gaps = jnp.cumprod(jnp.where(eye, 1.0, rates - rates[:, None]), axis=1)
            mixing = jnp.where(upper, jnp.cumprod(rates) / rates / gaps, 0.0)
            return jnp.linalg.qr(
                jnp.hstack([decays @ mixing, jnp.exp(-0.5 * (t / width) ** 2), jnp.ones_like(t)])
            )

        q, r = jax.vmap(basis)(temperatures, params["origins"])
        projected = q.mT @ spectra
        roughness = jnp.sum(solve_triangular(r, jnp.diff(projected)) ** 2)
        return jnp.log(
            (jnp.vdot(spectra, spectra) - jnp.sum(projected**2) + 0.1 * roughness) / spectra.size
        )

    return _bind(jax.value_and_grad(objective), params, times, temperatures, spectra)
