"""JAX rivals of third_workloads/, with the conventions of ``peers.jax_versions``."""

import dataclasses
import math

# Sets XLA_FLAGS, so comes first.
from peers.jax_versions import OWN_FUSION, _bind, _recomputed

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.linalg import cho_solve, solve_triangular
from jax.scipy.special import gammaln


def _take(array, index):
    return array.at[index].get(mode="promise_in_bounds")


def _add(array, index, values):
    return array.at[index].add(values, mode="promise_in_bounds")


def _compiled(objective, *args):
    return _bind(jax.value_and_grad(objective), *args, options=OWN_FUSION)


def _as_dataclass(run, cls):
    """Gives the gradient, which ``run`` returns as a vector, the type of the parameters."""

    def call():
        value, grad = run()
        return value, cls(*np.asarray(grad).tolist())

    return call


def phenytoin_levels(params, weights, charts):
    """Each chart becomes a column of steps. Charts of like length advance together."""
    from phenytoin_levels import MAX_STEP

    def steps(chart):
        rows, levels, now = [[0.0, 0.0]], [], 0.0
        for time, kind, amount in chart:
            count = math.ceil((time - now) / MAX_STEP)
            rows += [[(time - now) / count, 0.0] for _ in range(count)]
            now = time
            if kind == "dose":
                rows[-1][1] += amount
            else:
                levels.append((len(rows) - 1, amount))
        return rows[: levels[-1][0] + 1], levels

    plans, groups = [steps(chart) for chart in charts], []
    for members in np.array_split(np.argsort([len(rows) for rows, _ in plans]), 4):
        table, seen = np.zeros((2, len(plans[members[-1]][0]), len(members))), []
        for lane, patient in enumerate(members):
            rows, levels = plans[patient]
            table[:, : len(rows), lane] = np.transpose(rows)
            seen += [(step, lane, amount) for step, amount in levels]
        groups.append((members, tuple(table), *map(np.array, zip(*seen, strict=True))))

    def objective(params, weights, groups):
        (ka, vmax, km, volume, sigma), eta = jnp.exp(params["typical"]), params["effects"]

        def misfit(members, table, when, lane, amount):
            litres = (volume * weights * jnp.exp(eta[:, 0]))[members]
            capacity = (vmax * (weights / 70) ** 0.75 * jnp.exp(eta[:, 1]))[members]
            knee = km * litres

            @_recomputed
            def step(state, row):
                (gut, body), (h, dose) = state, row
                decay = jnp.exp(-0.5 * ka * h)
                half = body + 0.5 * h * (ka * gut - capacity * body / (knee + body))
                body += h * (ka * gut * decay - capacity * half / (knee + half))
                return (gut * decay**2 + dose, body), body

            _, body = lax.scan(step, (jnp.zeros(len(members)),) * 2, table)
            error = jnp.log(_take(body, (when, lane)) / _take(litres, lane) / amount)
            return jnp.sum(0.5 * (error / sigma) ** 2 + jnp.log(sigma))

        return (sum(misfit(*g) for g in groups) + 0.5 * jnp.sum(eta**2) / 0.3**2) / len(charts)

    return _bind(jax.value_and_grad(objective), params, np.array(weights), groups)


def disability_cover(params, book):
    """Policies of like term advance together, and the exponentials split by policy and month."""
    book = sorted(book, key=lambda policy: policy["months"])
    names = "age", "months", "benefit", "premium", "smoker", "claiming"
    table = np.array([[policy[name] for policy in book] for name in names], float)
    groups = np.array_split(table, 4, axis=1)
    terms = [int(group[1, -1]) for group in groups]

    def objective(params, groups):
        interest, makeham, gompertz, ageing, sickness, slope, recovery, lapse = params

        def reserve(group, term):
            age, months, benefit, premium, smoker, claiming = group
            loading = (1 + 0.8 * smoker) / 12
            frailty, illness = (
                gompertz * jnp.exp(ageing * age),
                sickness * jnp.exp(slope * age) / 12,
            )

            @_recomputed
            def month(state, row):
                (healthy, sick, value), (t, index, discount, older, sicker, lapsing) = state, row
                flow = (sick * benefit * index - healthy * premium) * discount
                death = (makeham + frailty * older) * loading
                net = sick * recovery / 12 * jnp.minimum(1.0, 40 / (age + t / 12))
                net -= healthy * illness * sicker
                healthy += net - healthy * (death + lapsing)
                return (
                    healthy,
                    sick - net - 3 * sick * death,
                    value + jnp.where(t < months, flow, 0.0),
                ), None

            t = jnp.arange(float(term))
            rows = (
                t,
                1.02 ** (t // 12),
                (1 + interest) ** (-t / 12),
                jnp.exp(ageing * t / 12),
                jnp.exp(slope * t / 12),
                lapse / jnp.where(t < 60, 12, 36),
            )
            return lax.scan(month, (1 - claiming, claiming, jnp.zeros_like(age)), rows)[0][2].sum()

        return sum(map(reserve, groups, terms)) / len(book)

    run = _bind(jax.value_and_grad(objective), np.array(dataclasses.astuple(params)), groups)
    return _as_dataclass(run, type(params))


def arm_calibration(params, poses, tracked):
    """All poses at once. Only the tool's point is carried, from the wrist back to the base."""

    def objective(params, poses, tracked):
        links, tool = params

        def joint(point, row):
            (x, y, z), ((length, offset, cos_t, sin_t), cos, sin) = point, row
            x, y, z = x + length, cos_t * y - sin_t * z, sin_t * y + cos_t * z + offset
            return (cos * x - sin * y, sin * x + cos * y, z), None

        length, twist, offset, zero = links.T
        angle = poses + zero[:, None]
        rows = (length, offset, jnp.cos(twist), jnp.sin(twist)), jnp.cos(angle), jnp.sin(angle)
        start = tuple(jnp.full(poses.shape[1], t) for t in tool)
        point, _ = lax.scan(joint, start, rows, reverse=True, unroll=False)
        miss = jnp.sqrt(sum((p - t) ** 2 for p, t in zip(point, tracked, strict=True)))
        return 1e3 * jnp.mean(jnp.where(miss < 0.02, 0.5 * miss**2, 0.02 * (miss - 0.01)))

    return _bind(jax.value_and_grad(objective), params, poses.T.copy(), tracked.T.copy())


def bubble_points(params, liquids, pressures, boiling, vapours):
    """All runs at once. Only a last Newton step, taken at the root, is differentiated."""
    from bubble_points import ANTOINE, VOLUME

    a, b, c = np.array(ANTOINE).T[..., None]
    ratio = (np.array(VOLUME) / np.array(VOLUME)[:, None])[..., None]

    def objective(params, x, pressures, boiling, vapours):
        def vapour(energy, kelvin):
            lam = ratio * jnp.exp(-energy[..., None] * (1 / kelvin))
            mixed = (x * lam).sum(1)
            share = x / mixed
            return (
                share
                * jnp.exp(1 - (share[:, None] * lam).sum(0) + a - b / (kelvin + c))
                / pressures
            )

        energy = 100 * params * (1 - np.eye(len(params)))
        fixed = lax.stop_gradient(energy)

        def step(state):
            i, kelvin, _ = state
            y = vapour(fixed, kelvin)
            excess = jnp.log(y.sum(0))
            kelvin -= excess * y.sum(0) / (y * b / (kelvin + c) ** 2).sum(0)
            return i + 1, kelvin, jnp.abs(excess).max()

        start = 0, jnp.full(len(pressures), 345.0), 1.0
        _, root, _ = lax.while_loop(lambda s: (s[0] < 50) & (s[2] >= 1e-12), step, start)
        _, slope = jax.jvp(lambda t: vapour(fixed, t), (root,), (jnp.ones_like(root),))
        y = vapour(energy, root)
        shift = (1 - y.sum(0)) / slope.sum(0)
        return jnp.mean(
            ((root + shift - boiling) / 5) ** 2 + 50 * ((y + slope * shift - vapours) ** 2).sum(0)
        )

    return _compiled(objective, params, liquids.T.copy(), pressures, boiling, vapours.T.copy())


def grammar_inside(params, rules, sentences):
    """The spans of one width, in all the sentences, are filled at once from a flat chart."""
    symbols, longest = len(params["words"]), max(map(len, sentences))
    parent, left, right = np.array(rules).T
    slot, splits = {}, []
    for width in range(1, longest + 1):
        spans = [
            (s, i, i + width)
            for s, words in enumerate(sentences)
            for i in range(len(words) - width + 1)
        ]
        slot |= {span: len(slot) + n for n, span in enumerate(spans)}
        halves = [[(slot[s, i, k], slot[s, k, j]) for k in range(i + 1, j)] for s, i, j in spans]
        splits.append(np.array(halves, np.int32))
    whole = np.array([slot[s, 0, len(words)] for s, words in enumerate(sentences)])

    def objective(params, words, splits):
        table = (
            jnp.zeros((symbols**2, symbols))
            .at[left * symbols + right, parent]
            .add(jnp.exp(params["rules"]))
        )
        table = 0.5 * table / table.sum(0)
        chart = _take(0.5 * jax.nn.softmax(params["words"]).T, words)
        for halves in splits:
            pairs = jnp.einsum(
                "nkl,nkr->nlr", _take(chart, halves[..., 0]), _take(chart, halves[..., 1])
            )
            chart = jnp.concatenate([chart, pairs.reshape(len(halves), -1) @ table])
        return -jnp.log(chart[whole, 0]).sum() / len(words)

    return _bind(jax.value_and_grad(objective), params, np.concatenate(sentences), splits[1:])


def bandit_learning(params, sessions):
    """All people at once, with masks over the arms. Only the learning is left in the scan."""
    arms = 1 + max(max(trial.offered) for trials in sessions for trial in trials)
    offered, chosen, repeated = np.zeros((3, max(map(len, sessions)), arms, len(sessions)), bool)
    reward = np.zeros((len(chosen), len(sessions)))
    for n, trials in enumerate(sessions):
        for t, trial in enumerate(trials):
            if trial.chosen is not None:
                offered[t, trial.offered, n] = chosen[t, trial.chosen, n] = True
                reward[t, n] = trial.reward
    repeated[1:] = chosen[:-1]

    def objective(params, offered, chosen, repeated, live, reward):
        traits = (params[0] + params[1]).T
        gain, loss, forgetting = jax.nn.sigmoid(traits[:3])

        @_recomputed
        def trial(values, row):
            chosen, live, reward = row
            error = reward - values
            change = jnp.where(
                chosen, jnp.where(error > 0, gain, loss) * error, forgetting * (0.5 - values)
            )
            return jnp.where(live, values + change, values), values

        _, values = lax.scan(trial, jnp.full(chosen.shape[1:], 0.5), (chosen, live, reward))
        utility = jnp.exp(traits[3]) * values + traits[4] * repeated
        total = jnp.where(offered, jnp.exp(utility), 0.0).sum(1)
        fit = jnp.where(chosen, utility, 0.0).sum() - jnp.log(jnp.where(live, total, 1.0)).sum()
        return (0.5 * jnp.sum(params[1] ** 2) - fit) / len(sessions)

    return _bind(
        jax.value_and_grad(objective), params, offered, chosen, repeated, chosen.any(1), reward
    )


def glacier_flow(params, bed, initial, surveyed, steps):
    """The grid is flat, so that each neighbour is one contiguous slice."""
    from glacier_flow import CREEP, DT, SPACING

    n = bed.shape[1]
    inner = np.pad(np.ones((len(bed) - 2, n - 2), bool), 1).ravel()[n + 1 : -n - 1]

    def corners(field):
        return field[: -n - 1], field[1:-n], field[n:-1], field[n + 1 :]

    def objective(params, bed, initial, surveyed, seen):
        sliding = 0.02 * jnp.exp(0.25 * sum(corners(params["slip"].ravel())))

        @_recomputed
        def step(thickness, _):
            surface = bed + thickness
            a, b, c, d = corners(surface)
            h = 0.25 * sum(corners(thickness))
            slope2 = ((d - a) ** 2 + (b - c) ** 2) / (2 * SPACING**2)
            a, b, c, d = corners((CREEP * h**2 + sliding) * h**3 * slope2)
            here = surface[n + 1 : -n - 1]
            inflow = (b + d) * (surface[n + 2 : -n] - here) + (a + c) * (surface[n : -n - 2] - here)
            inflow += (c + d) * (surface[2 * n + 1 : -1] - here) + (a + b) * (
                surface[1 : -2 * n - 1] - here
            )
            balance = jnp.minimum(0.006 * (here - 1000 * params["snowline"]), 0.8)
            thickness += jnp.pad(
                jnp.where(inner, DT * (balance + inflow * (0.5 / SPACING**2)), 0.0), n + 1
            )
            return jnp.where(thickness < 0, 0.0, thickness), None

        thickness, _ = lax.scan(step, initial, length=steps)
        roughness = sum(jnp.mean(jnp.diff(params["slip"], axis=axis) ** 2) for axis in (0, 1))
        return jnp.mean((bed + thickness - surveyed) ** 2, where=seen) + 5 * roughness

    fields = bed, initial, np.nan_to_num(surveyed), ~np.isnan(surveyed)
    return _bind(jax.value_and_grad(objective), params, *(field.ravel() for field in fields))


def outbreak_renewal(params, population, commuting, admissions):
    """The scan carries a ring of infections. Gamma functions are taken once for each count."""
    from outbreak_renewal import MEMORY

    days, districts = admissions.shape
    turned = (np.arange(MEMORY) - np.arange(days)[:, None]) % MEMORY

    def weights(mean, shape):
        lag = np.arange(MEMORY, 0, -1)
        density = lag ** (shape - 1) * jnp.exp(-shape * lag / mean)
        return (density / density.sum())[turned]

    def objective(params, population, commuting, k, counts, repeats):
        reproduction = jnp.repeat(jnp.exp(jnp.cumsum(params["walk"], axis=0)), 7, axis=0)

        def day(state, row):
            (recent, susceptible), (slot, reproduction, generation, delay) = state, row
            pressure = commuting @ (generation @ recent / population)
            new = -susceptible * jnp.expm1(-reproduction * pressure)
            return (
                lax.dynamic_update_index_in_dim(recent, new, slot, 0),
                susceptible - new,
            ), delay @ recent

        seeds = jnp.exp(params["seeds"])
        start = jnp.broadcast_to(seeds, (MEMORY, districts)), population - MEMORY * seeds
        rows = (
            np.arange(days) % MEMORY,
            reproduction,
            weights(params["interval"], 3.0),
            0.02 * weights(params["delay"], 5.0),
        )
        mu = (
            lax.scan(day, start, rows)[1] * jnp.tile(jnp.exp(params["weekday"]), days // 7)[:, None]
        )
        r = params["dispersion"]
        log_p = repeats @ (gammaln(counts + r) - gammaln(r) - gammaln(counts + 1) + r * jnp.log(r))
        log_p += jnp.where(k >= 0, k * jnp.log(mu) - (r + k) * jnp.log(r + mu), 0.0).sum()
        return (50 * jnp.sum(params["walk"][1:] ** 2) - log_p) / repeats.sum()

    tally = np.array(np.unique(admissions[admissions >= 0], return_counts=True), float)
    return _bind(
        jax.value_and_grad(objective),
        params,
        population,
        commuting,
        admissions.astype(float),
        *tally,
    )


def scan_registration(params, fixed, moving, body):
    """Bands of rows, small enough for the cache, are warped whole and masked in the histogram."""
    from scan_registration import BINS, spline_basis

    height, width = fixed.shape
    down, across = spline_basis(height, params.shape[1]), spline_basis(width, params.shape[2])
    bands = height // math.gcd(height, 64)

    def objective(params, across, moving, *banded):
        columns = params @ across.T

        @_recomputed
        def band(tally, item):
            row, down, fixed, body = item
            rows = jnp.clip(down @ columns[0] + row, 0, height - 1.001)
            cols = jnp.clip(down @ columns[1] + jnp.arange(width), 0, width - 1.001)
            i, j = rows.astype(jnp.int32), cols.astype(jnp.int32)
            u, v = rows - i, cols - j
            a, b, c, d = (_take(moving, i * width + j + k) for k in (0, 1, width, width + 1))
            level = ((1 - u) * (a + v * (b - a)) + u * (c + v * (d - c))) * (BINS - 1)
            lower = level.astype(jnp.int32)
            cell = jnp.where(body, (fixed * BINS).astype(jnp.int32) * BINS + lower, BINS**2)
            return (_add(tally[0], cell, 1.0), _add(tally[1], cell, level - lower)), None

        (count, upper), _ = lax.scan(band, (jnp.zeros(BINS**2 + 1),) * 2, banded)
        joint = (1e-3 + (count - upper)[:-1] + jnp.roll(upper[:-1], 1)).reshape(BINS, BINS)
        joint /= joint.sum()
        information = jnp.sum(joint * jnp.log(joint / jnp.outer(joint.sum(1), joint.sum(0))))
        return 0.01 * sum(jnp.mean(jnp.diff(params, 2, axis) ** 2) for axis in (1, 2)) - information

    banded = (
        a.reshape(bands, height // bands, -1) for a in (np.arange(float(height)), down, fixed, body)
    )
    return _bind(jax.value_and_grad(objective), params, across, moving.ravel(), *banded)


def powder_pattern(params, hkl, electrons, two_theta, counts):
    """The pattern is differentiated a block of points at a time, which stays in the cache."""
    from powder_pattern import WAVELENGTH

    size = math.gcd(len(counts), 200)

    def value_and_grad(params, hkl, electrons, *blocks):
        def peaks(params):
            s2 = jnp.sum((hkl / params["cell"]) ** 2, axis=1) / 4
            theta = jnp.arcsin(WAVELENGTH * jnp.sqrt(s2))
            scattering = electrons * jnp.exp(-jnp.outer(s2, 2.0 + params["thermal"]))
            phase = 2 * jnp.pi * hkl @ params["sites"].T
            power = sum((scattering * f(phase)).sum(1) ** 2 for f in (jnp.cos, jnp.sin))
            lorentz = (1 + jnp.cos(2 * theta) ** 2) / (jnp.sin(theta) ** 2 * jnp.cos(theta))
            u, v, w, eta = params["shape"]
            narrow = 10 * lax.rsqrt(u * jnp.tan(theta) ** 2 + v * jnp.tan(theta) + w)
            height = 1e-3 * params["scale"] * 2 ** (hkl != 0).sum(1) * lorentz * power * narrow
            heights = height * eta * 2 / np.pi, height * (1 - eta) * np.sqrt(4 * np.log(2) / np.pi)
            return jnp.degrees(2 * theta), 2 * narrow, *heights, params["background"]

        def misfit(table, angles, seen):
            centre, narrow, cauchy, gauss, background = table
            x2 = ((angles[:, None] - centre) * narrow) ** 2
            model = (1 / (1 + x2)) @ cauchy + jnp.exp(-np.log(2) * x2) @ gauss
            model += 100 * jnp.polyval(background, angles / 50 - 1)
            return jnp.sum((seen - model) ** 2 / jnp.maximum(seen, 1)) / len(counts)

        def block(total, item):
            return jax.tree.map(jnp.add, total, jax.value_and_grad(misfit)(table, *item)), None

        table, pull_back = jax.vjp(peaks, params)
        (value, grad), _ = lax.scan(block, (0.0, jax.tree.map(jnp.zeros_like, table)), blocks)
        return value, pull_back(grad)[0]

    blocks = two_theta.reshape(-1, size), counts.reshape(-1, size)
    return _bind(value_and_grad, params, hkl.astype(float), electrons, *blocks)


def dendrite_channels(params, currents, recorded):
    """Five of the six rates share one exponential. Compartments are coupled by a small matrix."""
    from dendrite_channels import DT, E_K, E_LEAK, E_NA

    difference = np.diff(np.eye(params["density"].shape[1]))

    def bernoulli(x, exp_x):
        near = jnp.abs(x) < 1e-3
        return jnp.where(near, 1 - x / 2 + x**2 / 12, x / jnp.where(near, 1.0, exp_x - 1))

    def rates(v):
        e = jnp.exp(-(v + 65) / 80)
        return (
            (bernoulli(-(v + 40) / 10, e**8 * math.exp(2.5)), 4 * jnp.exp(-(v + 65) / 18)),
            (0.07 * e**4, 1 / (1 + e**8 * math.exp(3))),
            (0.1 * bernoulli(-(v + 55) / 10, e**8 * math.e), 0.125 * e),
        )

    def objective(params, injected, recorded):
        # Broadcast here, so that their gradients are summed once and not at every step.
        sodium, potassium, leak, coupling = (
            jnp.broadcast_to(x, injected.shape)
            for x in (*jnp.exp(params["density"]), params["coupling"])
        )

        @_recomputed
        def step(state, on):
            v, *gates = state
            m, h, n = (
                a / (a + b) + (x - a / (a + b)) * jnp.exp(-DT * (a + b))
                for x, (a, b) in zip(gates, rates(v), strict=True)
            )
            g_na, g_k = sodium * m**3 * h, potassium * n**4
            inflow = on * injected - coupling * (v @ (difference @ difference.T))
            drive = g_na * E_NA + g_k * E_K + leak * E_LEAK + inflow
            v = (v + DT * drive) / (1 + DT * (g_na + g_k + leak))
            return (v, m, h, n), v[:, 0]

        rest = jnp.full(injected.shape, -65.0)
        start = rest, *(a / (a + b) for a, b in rates(rest))
        _, trace = lax.scan(step, start, np.arange(len(recorded)) * DT >= 0.25)
        return jnp.mean((trace - recorded) ** 2) / 100

    injected = np.zeros((len(currents), len(difference)))
    injected[:, 0] = currents
    return _compiled(objective, params, injected, recorded)


def mesh_fairing(params, faces, scanned, volume):
    """Each coordinate of each corner is a vector of its own."""

    def dot(a, b):
        return sum(x * y for x, y in zip(a, b, strict=True))

    def objective(params, faces, scanned):
        def to_vertices(values):
            total = jnp.zeros(len(params))
            for corner, value in zip(faces, values, strict=True):
                total = _add(total, corner, value)
            return total

        corners = [[_take(x, corner) for x in params.T] for corner in faces]
        edges = [[corners[k - 1][d] - corners[k - 2][d] for d in range(3)] for k in range(3)]
        normal = [
            edges[1][d - 2] * edges[2][d - 1] - edges[1][d - 1] * edges[2][d - 2] for d in range(3)
        ]
        double_area = jnp.sqrt(dot(normal, normal))
        weights = [-0.5 * dot(edges[k - 1], edges[k - 2]) / double_area for k in range(3)]
        laplacian = [
            to_vertices(
                [
                    weights[k - 1] * edges[k - 1][d] - weights[k - 2] * edges[k - 2][d]
                    for k in range(3)
                ]
            )
            for d in range(3)
        ]
        area = to_vertices([double_area / 6] * 3)
        willmore = jnp.sum(dot(laplacian, laplacian) / (4 * area))
        enclosed, moved = dot(corners[0], normal).sum() / 6, (params - scanned).T
        return (
            willmore
            + 100 * (enclosed / volume - 1) ** 2
            + 1e3 * area @ dot(moved, moved) / area.sum()
        )

    return _bind(
        jax.value_and_grad(objective), params, list(faces.T.astype(np.int32, order="C")), scanned
    )


def truss_sizing(params, nodes, bars, free, loads):
    """The factor is reused for the adjoint, whose product with the stiffness goes bar by bar."""
    from truss_sizing import ALLOWED, YOUNG

    n = len(free)
    place = np.full(nodes.size, n, np.int32)  # Fixed degrees of freedom fall off the end.
    place[free] = np.arange(n)
    dofs = place[(2 * bars[:, :, None] + np.arange(2)).reshape(-1, 4)]

    def objective(params, nodes, bars, dofs, loads):
        area = 1e3 * jnp.exp(params)
        span = nodes[bars[:, 1]] - nodes[bars[:, 0]]
        length = jnp.hypot(*span.T)
        direction = jnp.hstack([-span, span]) / length[:, None]
        springs = (YOUNG * area / length)[:, None] * direction

        def stretch(u):
            return (direction[..., None] * u.at[dofs].get(mode="fill", fill_value=0)).sum(1)

        def forces(u):
            return (
                jnp.zeros_like(u)
                .at[dofs]
                .add(springs[..., None] * stretch(u)[:, None], mode="drop")
            )

        blocks = lax.stop_gradient(springs)[..., None] * direction[:, None]
        stiffness = jnp.zeros((n, n)).at[dofs[..., None], dofs[:, None]].add(blocks, mode="drop")
        factor = lax.linalg.cholesky(stiffness.T, symmetrize_input=False)
        u = lax.custom_linear_solve(
            forces, loads, lambda _, f: cho_solve((factor, True), f), symmetric=True
        )
        peak = jnp.sum((YOUNG / ALLOWED * stretch(u) / length[:, None]) ** 8) ** (1 / 8)
        return 7.85e-9 * area @ length + 1e-6 * jnp.sum(loads * u) + 10 * peak

    return _compiled(objective, params, nodes, bars, dofs, loads[free])


def transmon_gate(params, levels, detunings):
    """Each exponential acts on the four columns of the qubits alone, as a real Taylor series."""
    from transmon_gate import CNOT, DT, operators

    drift, number, drives = operators(levels)
    n, qubits = levels**2, np.array([0, 1, levels, levels + 1])
    drift = (
        drift - np.eye(n) * (drift.diagonal().max() + drift.diagonal().min()) / 2
    )  # A global phase.
    reach = DT * np.linalg.norm(drift + np.tensordot(params, drives, 1), 2, axis=(1, 2)).max()
    terms = next(k for k in range(1, 99) if reach**k / math.factorial(k) < 1e-15)

    def real(h):
        return DT * np.block([[h.imag, h.real], [-h.real, h.imag]])

    def objective(params, detunings):
        shifts = jnp.repeat(detunings, 4) * DT * number.diagonal()[:, None]

        @_recomputed
        def pulse(state, generator):
            total = state
            for k in range(terms, 0, -1):
                detuned = jnp.concatenate([shifts * total[n:], -shifts * total[:n]])
                total = state + (generator @ total + detuned) / k
            return total, None

        generators = real(drift) + jnp.tensordot(params, real(drives), 1)
        state, _ = lax.scan(pulse, np.tile(np.eye(2 * n)[:, qubits], len(detunings)), generators)
        gate = state.reshape(2, n, -1, 4)[:, qubits]
        fidelity = (
            ((CNOT[:, None] * gate).sum((1, 3)) ** 2).sum(0) + (gate**2).sum((0, 1, 3))
        ) / 20
        return 1 - fidelity.mean() + 0.1 * jnp.sum(jnp.diff(params, axis=0) ** 2)

    return _bind(jax.value_and_grad(objective), params, detunings)


def survey_factors(params, pattern, booklets):
    """The covariance has low rank, so by Woodbury's identity only small matrices are factored."""
    questions, factors = pattern.shape
    asked = np.zeros((len(booklets), questions))
    for row, (items, _) in zip(asked, booklets, strict=True):
        row[items] = 1.0
    sizes = np.array([len(answers) for _, answers in booklets], float)

    def objective(params, asked, booklets):
        loadings = jnp.zeros(pattern.shape).at[np.nonzero(pattern)].set(params["loadings"])
        root = jnp.eye(factors).at[np.tril_indices(factors, -1)].set(params["correlations"])
        loadings @= root / jnp.linalg.norm(root, axis=1, keepdims=True)
        precision = jnp.exp(-params["uniqueness"])
        weighted = precision[:, None] * loadings
        inner = jnp.eye(factors) + jnp.tensordot(asked, weighted[..., None] * loadings[:, None], 1)
        factor = jnp.linalg.cholesky(inner)
        log_det = asked @ (params["uniqueness"] + np.log(2 * np.pi)) + 2 * jnp.log(
            jnp.diagonal(factor, 0, 1, 2)
        ).sum(1)
        whiten = solve_triangular(
            factor, jnp.broadcast_to(jnp.eye(factors), factor.shape), lower=True
        )
        deviance = sizes @ log_det
        for (items, answers), w in zip(booklets, whiten, strict=True):
            mean, projection = _take(params["means"], items), _take(weighted, items) @ w.T
            squares = (answers**2).sum(0) - 2 * mean * answers.sum(0) + len(answers) * mean**2
            deviance += squares @ _take(precision, items) - jnp.sum(
                (answers @ projection - mean @ projection) ** 2
            )
        return deviance / sizes.sum()

    return _compiled(objective, params, asked, booklets)
