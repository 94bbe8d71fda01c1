"""JAX rivals of fifth_workloads/, with the conventions of ``peers.jax_versions``."""

import dataclasses
import functools

# Sets XLA_FLAGS, so comes first.
from peers.jax_versions import OWN_FUSION, _bind, _forward_mode, _recomputed
from peers.third_jax_versions import _as_dataclass, _compiled, _take

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special
from jax import lax
from jax.scipy.linalg import cho_solve, solve_triangular
from jax.scipy.special import erf, expit, logsumexp


def _converge(update, start, tolerance, limit):
    """Iterates until ``update`` moves its argument by less than ``tolerance`` in every entry."""

    def step(state):
        x, _, count = state
        new = update(x)
        return new, jnp.abs(new - x).max(), count + 1

    return lax.while_loop(lambda s: (s[1] >= tolerance) & (s[2] < limit), step, (start, 1.0, 0))[0]


def hydrogen_chain(params, electrons):
    """Each pair of functions once. The energy is stationary, so the SCF is not differentiated."""
    atoms, shells = len(params["nuclei"]), len(params["exponents"])
    n = atoms * shells
    i, j = np.tril_indices(n)
    pair = np.zeros((n, n), np.int32)
    pair[i, j] = pair[j, i] = np.arange(len(i))
    copies = np.where(i == j, 1.0, 2.0)
    crossings = [pair[np.ix_(a, b)] for a, b in ((i, i), (j, j), (i, j), (j, i))]
    first, second = np.tril_indices(atoms, -1)

    def boys(t):
        root = jnp.sqrt(jnp.maximum(t, 1e-6))
        return jnp.where(t < 1e-6, 1 - t / 3, 0.5 * np.sqrt(np.pi) * erf(root) / root)

    def distance2(a, b):
        return sum((a[:, axis, None] - b[:, axis]) ** 2 for axis in range(3))

    def solve(overlap, core, repulsion, ik, jl, il, jk):
        field = repulsion - (_take(repulsion, (ik, jl)) + _take(repulsion, (il, jk))) / 4
        whiten = solve_triangular(jnp.linalg.cholesky(overlap[pair]), jnp.eye(n), lower=True)

        def fock(density):
            return (core + field @ (copies * density[i, j]))[pair]

        def update(density):
            vectors = jnp.linalg.eigh(whiten @ fock(density) @ whiten.T)[1]
            occupied = whiten.T @ vectors[:, : electrons // 2]
            return density + 0.6 * (2 * occupied @ occupied.T - density)

        density = _converge(update, jnp.eye(n) * electrons / n, 0.6e-9, 200)
        return density, 0.5 * density @ fock(density) @ density

    def objective(params, crossings):
        nuclei = params["nuclei"]
        centres, alpha = jnp.repeat(nuclei, shells, axis=0), jnp.tile(params["exponents"], atoms)
        p = alpha[i] + alpha[j]
        reduced = alpha[i] * alpha[j] / p
        r2 = jnp.sum((centres[i] - centres[j]) ** 2, axis=1)
        overlap = (4 * reduced / p) ** 0.75 * jnp.exp(-reduced * r2)
        middle = (alpha[i, None] * centres[i] + alpha[j, None] * centres[j]) / p[:, None]
        attraction = 2 * jnp.sqrt(p / np.pi) * boys(p[:, None] * distance2(middle, nuclei)).sum(1)
        core = overlap * (reduced * (3 - 2 * reduced * r2) - attraction)
        rho = p[:, None] * p / (p[:, None] + p)
        kernel = 2 * jnp.sqrt(rho / np.pi) * boys(rho * distance2(middle, middle))
        repulsion = jnp.outer(overlap, overlap) * kernel

        d, weighted = solve(*lax.stop_gradient((overlap, core, repulsion)), *crossings)
        exchange = d[i][:, i] * d[j][:, j] + d[i][:, j] * d[j][:, i]
        two_body = jnp.outer(copies, copies) * (jnp.outer(d[i, j], d[i, j]) / 2 - exchange / 8)
        # Zero in value; its gradient is the force that keeps the orbitals orthonormal.
        pulay = (copies * weighted[i, j]) @ (overlap - lax.stop_gradient(overlap))
        nuclear = jnp.sum(1 / jnp.linalg.norm(nuclei[first] - nuclei[second], axis=1))
        return (copies * d[i, j]) @ core + jnp.sum(two_body * repulsion) - pulay + nuclear

    return _bind(jax.value_and_grad(objective), params, crossings)


def seismic_shots(params, sources, wavelet, gathers):
    """One shot at a time, which keeps the fields in cache. The stencil is its own adjoint."""
    from seismic_shots import DT, RECEIVER_DEPTH, SOURCE_DEPTH, SPACING, gridded, sponge

    shape = gridded(params).shape
    interior = np.pad(np.ones((shape[0] - 2, shape[1] - 2)), 1)

    def stencil(u):
        p = jnp.pad(u, 1)
        return p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2] - 4 * u

    laplacian = jax.custom_vjp(stencil)
    laplacian.defvjp(lambda u: (stencil(u), None), lambda _, g: (stencil(g),))

    def misfit(params, source, observed, wavelet, taper):
        courant2 = interior * (gridded(params) * DT / SPACING) ** 2
        impulse = jnp.zeros(shape).at[SOURCE_DEPTH, source].set(1.0)

        def step(fields, amplitude):
            old, now = fields
            new = taper * (2 * now - taper * old + courant2 * laplacian(now) + amplitude * impulse)
            return (now, new), new[RECEIVER_DEPTH, 2:-2:2]

        traces = lax.scan(_recomputed(step), (jnp.zeros(shape),) * 2, wavelet, unroll=2)[1]
        return 0.5 * jnp.sum((traces - observed) ** 2)

    def value_and_grad(params, sources, gathers, wavelet, taper):
        def add_shot(total, shot):
            term = jax.value_and_grad(misfit)(params, *shot, wavelet, taper)
            return jax.tree.map(jnp.add, total, term), None

        variation = jax.value_and_grad(lambda p: 0.1 * jnp.sqrt(jnp.diff(p) ** 2 + 1e-3).mean())
        return lax.scan(add_shot, variation(params), (sources, gathers))[0]

    return _bind(value_and_grad, params, np.array(sources), gathers, wavelet, sponge(*shape))


def commuter_choice(params, people, draws):
    """Panels padded to the longest, with the draws on the last axis."""
    longest = max(len(person["chosen"]) for person in people)
    attributes = np.zeros((len(people), longest, 4, 3))
    chosen = np.zeros((len(people), longest, 4))
    for k, person in enumerate(people):
        trips = len(person["chosen"])
        attributes[k, :trips] = np.stack([person[a] for a in ("minutes", "waits", "fares")], -1)
        chosen[k, np.arange(trips), person["chosen"]] = 1
    barred = np.where([person["available"] for person in people], 0.0, -np.inf)
    income = np.log([person["income"] / 40.0 for person in people])

    def loss(params, attributes, chosen, barred, income, normal):
        constants = jnp.pad(params[:3], (1, 0))
        factor = jnp.zeros((3, 3)).at[np.tril_indices(3)].set(params[7:])
        weights = -jnp.exp(params[3:6].at[2].add(params[6] * income)[:, None] + factor @ normal)
        utility = attributes @ weights + (constants + barred)[:, None]
        picked = jnp.einsum("tm,tma->a", chosen, attributes) @ weights + chosen.sum(0) @ constants
        panel = picked - chosen.sum(1) @ logsumexp(utility, axis=1)
        return (np.log(draws.shape[1]) - logsumexp(panel)) / len(people)

    def value_and_grad(params, *data):
        terms = lax.map(lambda person: jax.value_and_grad(loss)(params, *person), data)
        return jax.tree.map(lambda term: term.sum(0), terms)

    normal = scipy.special.ndtri(draws).transpose(0, 2, 1).copy()
    return _bind(
        value_and_grad, params, attributes, chosen, barred, income, normal, options=OWN_FUSION
    )


def neutron_star(params, stars, resolution):
    """Forward mode through a while loop, in the four parameters on which a star depends."""
    from neutron_star import CRUST_GAMMA, CRUST_K, JOINS, SUN, SURFACE

    def chi2(p, star):
        pieces = [(0.0, CRUST_K, CRUST_GAMMA, 0.0)]
        for density, gamma in zip(JOINS, p[:3], strict=True):
            _, k, below, offset = pieces[-1]
            pressure = k * density**below
            offset += pressure / density * (1 / (below - 1) - 1 / (gamma - 1))
            pieces.append((pressure, pressure / density**gamma, gamma, offset))
        floors, k, gamma, offset = jnp.array(pieces).T
        table = jnp.stack([jnp.log(k), 1 / gamma, 1 / (gamma - 1), 1 + offset], axis=1)

        def energy_density(pressure):
            log_k, power, internal, rest = _take(table, jnp.sum(pressure >= floors[1:]))
            return rest * jnp.exp(power * (jnp.log(pressure) - log_k)) + internal * pressure

        def tov(r, y):
            m, pressure = y
            energy = energy_density(pressure)
            gravity = (m + 4 * np.pi * r**3 * pressure) / (r * (r - 2 * m))
            return jnp.stack([4 * np.pi * r**2 * energy, -(energy + pressure) * gravity])

        def step(state):
            r, y, _, _ = state
            k1 = tov(r, y)
            h = resolution / (1 / r - k1[1] / y[1])
            k2 = tov(r + h / 2, y + h / 2 * k1)
            k3 = tov(r + h / 2, y + h / 2 * k2)
            k4 = tov(r + h, y + h * k3)
            return r + h, y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4), h, y[1]

        centre = jnp.exp(p[3])
        start = jnp.stack([4 / 3 * np.pi * 0.01**3 * energy_density(centre), centre])
        r, (m, outer), h, inner = lax.while_loop(
            lambda state: state[1][1] >= SURFACE, step, (0.01, start, 0.0, centre)
        )
        r += h * (jnp.log(inner / SURFACE) / jnp.log(inner / outer) - 1)
        return ((m / SUN - star[0]) / star[1]) ** 2 + ((r - star[2]) / star[3]) ** 2

    def value_and_grad(params, stars):
        own = jnp.column_stack([jnp.tile(params["gammas"], (len(stars), 1)), params["centres"]])
        values, grads = jax.vmap(_forward_mode(chi2))(own, stars)
        return values.sum(), {"gammas": grads[:, :3].sum(0), "centres": grads[:, 3]}

    return _bind(value_and_grad, params, np.array(stars))


def laminate_plies(params, sizes, load_cases):
    """All panels, plies and load cases at once."""
    from laminate_plies import CARBON, STRENGTH, ply_stiffness

    Q = ply_stiffness(**CARBON)
    Xt, Xc, Yt, Yc, S = (STRENGTH[name] for name in ("Xt", "Xc", "Yt", "Yc", "S"))

    def panel(angles, plies, size, loads):
        length, width = size
        z = jnp.pad(jnp.cumsum(plies), (1, 0)) - plies.sum() / 2
        c, s = jnp.cos(jnp.radians(angles)), jnp.sin(jnp.radians(angles))
        T = jnp.array(
            [[c * c, s * s, c * s], [s * s, c * c, -c * s], [-2 * c * s, 2 * c * s, c * c - s * s]]
        )
        QT = jnp.einsum("ab,bck->ack", Q, T)
        moments = jnp.diff(jnp.stack([z, z**2 / 2, z**3 / 3]))
        A, B, D = jnp.einsum("nk,abk,ack->nbc", moments, T, QT)
        response = jnp.linalg.solve(jnp.block([[A, B], [B, D]]), loads.T)
        membrane, bending = jnp.einsum("ack,ncl->nalk", QT, response.reshape(2, 3, -1))
        s1, s2, shear = membrane[:, None] + jnp.stack([z[:-1], z[1:]])[:, None] * bending[:, None]
        f11, f22 = 1 / (Xt * Xc), 1 / (Yt * Yc)
        a = f11 * s1**2 + f22 * s2**2 + (shear / S) ** 2 - np.sqrt(f11 * f22) * s1 * s2
        b = (1 / Xt - 1 / Xc) * s1 + (1 / Yt - 1 / Yc) * s2
        failure = (b + jnp.sqrt(b**2 + 4 * a)) / 2
        k = (np.arange(1, 7) * width / length) ** 2
        stiffness = jnp.min(D[0, 0] * k + 2 * (D[0, 1] + 2 * D[2, 2]) + D[1, 1] / k)
        buckling = jnp.maximum(-loads[:, 0], 0.0) * (width / np.pi) ** 2 / stiffness
        mass = CARBON["density"] * length * width * plies.sum()
        return mass + (jnp.sum(failure**8) + jnp.sum(buckling**8)) ** 0.25

    return _compiled(lambda p, *rest: jax.vmap(panel)(*p, *rest).mean(), params, sizes, load_cases)


def spin_echo_trains(params, t1, t2, transmit_scales, orders):
    """A scan over the echoes, for one transmit scale at a time."""
    from spin_echo_trains import ECHO_SPACING

    def pulse(flip, phase):
        cos2, sin2, sin = jnp.cos(flip / 2) ** 2, jnp.sin(flip / 2) ** 2, jnp.sin(flip)
        turn = jnp.exp(1j * phase)
        back = turn.conj()
        return jnp.array(
            [
                [cos2, turn**2 * sin2, -1j * turn * sin],
                [back**2 * sin2, cos2, 1j * back * sin],
                [-0.5j * back * sin, 0.5j * turn * sin, jnp.cos(flip)],
            ]
        )

    def cost(params, scale, t1, t2):
        e1, e2 = jnp.exp(-0.5 * ECHO_SPACING / t1), jnp.exp(-0.5 * ECHO_SPACING / t2)
        rest = jnp.zeros((orders, len(t1))).at[0].set(1.0)

        def half_interval(plus, minus, z):
            plus = jnp.concatenate([minus[1:2].conj(), plus[:-1]])
            return e2 * plus, e2 * jnp.pad(minus[1:], ((0, 1), (0, 0))), e1 * z + (1 - e1) * rest

        def echo(states, matrix):
            plus, minus, z = half_interval(*states)
            states = half_interval(*(row[0] * plus + row[1] * minus + row[2] * z for row in matrix))
            return states, states[0][0]

        excited = tuple(part * rest for part in pulse(scale * np.pi / 2, np.pi / 2)[:, 2])
        matrices = jax.vmap(pulse)(scale * params["flips"], params["phases"])
        echoes = lax.scan(_recomputed(echo), excited, matrices)[1]
        strength = jnp.linalg.norm(echoes, axis=0)
        unit = echoes / strength
        likeness = unit.T @ unit.conj()
        return (
            jnp.mean(likeness.real**2 + likeness.imag**2)
            - 0.1 * jnp.log(strength).mean()
            + 0.02 * jnp.mean(params["flips"] ** 2)
        )

    def value_and_grad(params, scales, t1, t2):
        terms = lax.map(lambda scale: jax.value_and_grad(cost)(params, scale, t1, t2), scales)
        return jax.tree.map(lambda term: term.mean(0), terms)

    return _bind(value_and_grad, params, transmit_scales, t1, t2)


def lens_spot(params, media, fields, wavelengths, pupil):
    """All rays at once. Only a last Newton step, taken at the surface, is differentiated."""
    from lens_spot import FOCAL_LENGTH, GLASSES

    cauchy = np.array([GLASSES[name] for name in media])
    indices = cauchy[:, :1] + cauchy[:, 1:] / np.array(wavelengths) ** 2
    ratios = np.vstack([np.ones(len(wavelengths)), indices[:-1]]) / indices
    field, x, y = fields[:, None, None], *pupil.T
    zero = np.zeros((len(fields), len(wavelengths), len(pupil)))
    point = x + zero, y - 8 * np.tan(field) + zero, zero
    direction = zero, np.sin(field) + zero, np.cos(field) + zero

    def dot(a, b):
        return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]

    def advance(point, direction, distance):
        return tuple(p + distance * d for p, d in zip(point, direction, strict=True))

    def gap_and_normal(surface, point):
        (curvature, conic, quartic, _), (x, y, z) = surface, point
        r2 = x * x + y * y
        root = jnp.sqrt(1 - (1 + conic) * curvature**2 * r2)
        slope = curvature / root + 4e-4 * quartic * r2
        gap = curvature * r2 / (1 + root) + 1e-4 * quartic * r2**2 - z
        return gap, (-x * slope, -y * slope, 1.0)

    def newton(surface, point, direction, distance):
        gap, normal = gap_and_normal(surface, advance(point, direction, distance))
        return distance + gap / dot(normal, direction)

    def refract(ray, layer):
        surface, ratio = layer[0], layer[1][:, None]
        frozen = functools.partial(newton, *lax.stop_gradient((surface, *ray)))
        distance = newton(surface, *ray, _converge(frozen, zero, 1e-11, 20))
        (x, y, z), direction = advance(*ray, distance), ray[1]
        normal = gap_and_normal(surface, (x, y, z))[1]
        scale = lax.rsqrt(dot(normal, normal))
        cos_in = scale * dot(normal, direction)
        bend = scale * (jnp.sqrt(1 - ratio**2 * (1 - cos_in**2)) - ratio * cos_in)
        return ((x, y, z - surface[3]), advance([ratio * d for d in direction], normal, bend)), None

    def objective(params, ray):
        point, direction = lax.scan(refract, ray, (params, ratios))[0]
        x, y, _ = advance(point, direction, -point[2] / direction[2])
        height, angle = 1.0, 0.0
        for surface, ratio in zip(params, ratios[:, 0], strict=True):
            angle = ratio * angle - height * surface[0] * (1 - ratio)
            height += angle * surface[3]
        spot = jnp.sqrt(x.var(axis=(1, 2)) + y.var(axis=(1, 2)))
        return spot.mean() + 0.01 * (-1 / angle - FOCAL_LENGTH) ** 2

    return _compiled(objective, params, (point, direction))


def reactor_criticality(params, core_map, refine):
    """Explicit inverses, which beat triangular solves, and an adjoint power iteration."""
    from reactor_criticality import DIFFUSION, PITCH, leakage_matrix

    owner = np.where(core_map, np.cumsum(core_map).reshape(core_map.shape) - 1, -1)
    owner = owner.repeat(refine, axis=0).repeat(refine, axis=1)
    leakage = [
        leakage_matrix(np.where(owner >= 0, *pair), PITCH / refine)
        for pair in zip(DIFFUSION["fuel"], DIFFUSION["water"], strict=True)
    ]
    owner = owner.ravel()
    fuel = owner >= 0

    def cross_sections(params):
        e = params["enrichment"][owner]
        scatter = jnp.where(fuel, 0.018 - 0.0003 * e, 0.035)
        fast_removal = scatter + jnp.where(fuel, 0.0085 + 0.0004 * e, 0.001)
        absorption = jnp.where(fuel, 0.032 + 0.021 * e**0.85, 0.012) + 0.011 * params["boron"]
        return (fast_removal, absorption), scatter, fuel * 0.003 * e**0.65, fuel * 0.052 * e**0.8

    def score(births):
        power = jax.ops.segment_sum(births[fuel], owner[fuel], int(core_map.sum()))
        return jnp.mean((power / power.mean()) ** 8) ** (1 / 8) + 100 * (births.sum() - 1) ** 2

    def value_and_grad(params, leakage):
        sections, to_params = jax.vjp(cross_sections, params)
        inverses = [
            cho_solve((jnp.linalg.cholesky(matrix + jnp.diag(removal)), True), jnp.eye(len(fuel)))
            for matrix, removal in zip(leakage, sections[0], strict=True)
        ]

        def generation(sections, births):
            removal, scatter, fast_yield, thermal_yield = sections

            def diffuse(group, source):
                return lax.custom_linear_solve(
                    lambda flux: leakage[group] @ flux + removal[group] * flux,
                    source,
                    lambda _, b: inverses[group] @ b,
                    symmetric=True,
                )

            fast = diffuse(0, births / births.sum())
            return fast_yield * fast + thermal_yield * diffuse(1, scatter * fast)

        # The plain program bounds the sum of the changes; this bounds the largest.
        tolerance = 1e-11 / fuel.sum()
        births = _converge(lambda b: generation(sections, b), fuel / fuel.sum(), tolerance, 5000)
        value, seed = jax.value_and_grad(score)(births)
        pull = jax.vjp(generation, sections, births)[1]
        adjoint = _converge(lambda a: seed + pull(a)[1], seed, 1e-10, 5000)
        return value, to_params(pull(adjoint)[0])[0]

    return _bind(value_and_grad, params, leakage)


@jax.custom_jvp
def _elliptic(m):
    """K and E by the arithmetic-geometric mean, whose six steps suffice for m up to 0.99."""
    a, b, deficit = 1.0, jnp.sqrt(1 - m), m / 2
    for step in range(6):
        deficit += 2.0**step * ((a - b) / 2) ** 2
        a, b = (a + b) / 2, jnp.sqrt(a * b)
    return np.pi / (2 * a), np.pi / (2 * a) * (1 - deficit)


@_elliptic.defjvp
def _elliptic_jvp(primals, tangents):
    (m,), (dm,) = primals, tangents
    K, E = _elliptic(m)
    return (K, E), ((E / (1 - m) - K) / (2 * m) * dm, (E - K) / (2 * m) * dm)


def magnet_coils(params, bore, fence, order):
    """All filaments at once, on blocks of points that fit in cache."""
    from magnet_coils import MU0, TARGET, Coil

    nodes, weights = np.polynomial.legendre.leggauss(order)
    across, along = (np.tile(grid.ravel(), 2) for grid in np.meshgrid(nodes, nodes))
    side = np.repeat([1.0, -1.0], order**2)
    share = np.tile(np.outer(weights, weights).ravel() / 4, 2)

    def objective(coils, points):
        radius, position, depth, length, megamps = coils.T[..., None]
        a = (radius + depth / 2 * across).ravel()
        heights = (side * (position + length / 2 * along)).ravel()
        currents = (1e6 * MU0 / (2 * np.pi) * megamps * share).ravel()

        def magnitude(point):
            r, z = point[0], point[1] - heights
            far, near = (a + r) ** 2 + z**2, (a - r) ** 2 + z**2
            K, E = _elliptic(4 * a * r / far)
            scale = currents * lax.rsqrt(far)
            radial = jnp.sum(scale * z * ((a**2 + r**2 + z**2) / near * E - K)) / r
            return jnp.hypot(radial, jnp.sum(scale * ((a**2 - r**2 - z**2) / near * E + K)))

        field = lax.map(_recomputed(magnitude), points, batch_size=min(25, len(points)))
        inside, stray = field[: len(bore)], field[len(bore) :]
        wire = 4 * np.pi * jnp.sum(radius * jnp.abs(megamps))
        error = inside.std() / TARGET + (inside.mean() / TARGET - 1) ** 2
        return 100 * error + jnp.mean(jnp.log1p((stray / 5e-4) ** 2)) + 0.05 * wire

    coils = np.array([dataclasses.astuple(coil) for coil in params])
    run = _bind(jax.value_and_grad(objective), coils, np.vstack([bore, fence]))

    def call():
        value, grad = run()
        return value, [Coil(*row) for row in np.asarray(grad).tolist()]

    return call


def seabird_recapture(params, birds, temperatures):
    """All birds at once, each held still until it is ringed, with the matrices written out."""
    from seabird_recapture import EVENTS

    events = np.array([[EVENTS[code] for code in history] for history, _ in birds], np.int32).T
    ringed = np.array([history.index("I") for history, _ in birds])
    ages = np.arange(len(temperatures))[:, None] - ringed
    male = np.array([sex == "M" for _, sex in birds])

    def objective(params, events, ages, male, temperatures):
        survival = expit(params["survival"] + params["climate"] * temperatures[:, None])
        seen = expit(params["detection"] + params["effort"][:, None])
        known, (stay, resume) = expit(params["assigned"]), expit(params["breeding"])

        def year(belief, data):
            (young, adult), seen, event, age = data
            adult = jnp.where(male, adult ** jnp.exp(params["male_hazard"]), adult)
            recruit = expit(params["recruit"][0] + params["recruit"][1] * jnp.minimum(age, 8))
            immature, breeder, skipper, dead = belief
            alive = (
                young * immature * (1 - recruit),
                young * immature * recruit + adult * (breeder * stay + skipper * resume),
                adult * (breeder * (1 - stay) + skipper * (1 - resume)),
            )
            dead += (1 - young) * immature + (1 - adult) * (breeder + skipper)
            missed, unknown = event == 0, (event == 4) * (1 - known)
            updated = [
                mass
                * jnp.where(missed, 1 - seen[k], seen[k] * (unknown + (event == k + 1) * known))
                for k, mass in enumerate(alive)
            ]
            pairs = zip([*updated, dead * missed], belief, strict=True)
            return tuple(jnp.where(age > 0, new, old) for new, old in pairs), None

        start = (jnp.ones(len(birds)),) + (jnp.zeros(len(birds)),) * 3
        belief = lax.scan(_recomputed(year), start, (survival, seen, events, ages))[0]
        return -jnp.log(sum(belief)).sum() + 0.5 * jnp.sum(params["effort"] ** 2) / 0.4**2

    return _compiled(objective, params, events, ages, male, temperatures)


def sludge_aeration(params, initial, flows, influent):
    """A scan over the steps inside one over the hours."""
    import sludge_aeration as plant

    dt, monod = 1 / (24 * plant.STEPS_PER_HOUR), plant.monod
    hours = np.arange(len(flows))
    tariffs = np.where((hours % 24 >= 7) & (hours % 24 < 22), 0.2, 0.09)
    solids = np.isin(np.arange(7), range(plant.SLOW, plant.OXYGEN))
    is_oxygen = np.eye(7)[:, plant.OXYGEN, None]

    def objective(params, initial, flows, influent):
        recycle, wasted = 18000 * params["recycle"], 400 * params["wasting"]
        klas = 100 * params["aeration"][hours % len(params["aeration"])]

        def hour(tanks, data):
            flow, sewage, kla = data
            through = flow + plant.RETURN_FLOW + recycle
            thickening = (flow + plant.RETURN_FLOW) / (plant.RETURN_FLOW + wasted)
            returned = (plant.RETURN_FLOW * jnp.where(solids, thickening, 1.0) + recycle) / through
            fresh, dilution = flow * sewage / through, through / plant.VOLUMES
            transfer = is_oxygen * jnp.pad(kla, (2, 0))

            def derivatives(tanks):
                substrate, slow, heterotrophs, nitrifiers, oxygen, nitrate, ammonia = tanks
                aerobic = monod(oxygen, 0.4)
                anoxic = 0.8 * (1 - aerobic) * monod(nitrate, 0.5)
                growth = 4.0 * monod(substrate, 10.0) * heterotrophs
                rates = (
                    growth * aerobic,
                    growth * anoxic,
                    0.5 * monod(ammonia, 1.0) * monod(oxygen, 0.6) * nitrifiers,
                    0.3 * heterotrophs,
                    0.05 * nitrifiers,
                    3.0 * monod(slow / heterotrophs, 0.1) * (aerobic + anoxic) * heterotrophs,
                )
                terms = zip(plant.STOICHIOMETRY, rates, strict=True)
                reaction = sum(row[:, None] * rate for row, rate in terms)
                upstream = jnp.column_stack([fresh + returned * tanks[:, -1], tanks[:, :-1]])
                aeration = transfer * (plant.SATURATION - tanks)
                return dilution * (upstream - tanks) + aeration + reaction

            def step(tanks, _):
                tanks += dt * derivatives(tanks + dt / 2 * derivatives(tanks))
                return tanks, 4 * tanks[plant.AMMONIA, -1] + tanks[plant.NITRATE, -1]

            tanks, discharge = lax.scan(_recomputed(step), tanks, length=plant.STEPS_PER_HOUR)
            return tanks, discharge.mean()

        discharge = lax.scan(hour, initial, (flows, influent, klas))[1]
        energy = plant.SATURATION / 1800 * klas @ plant.VOLUMES[2:] + 0.004 * recycle
        return jnp.mean(tariffs * energy + 0.002 * flows * discharge) + 0.5 * wasted

    return _compiled(objective, params, initial.T.copy(), flows, influent)


def slope_stability(params, circles, count):
    """All circles at once. Only a last Newton step, taken at the root, is differentiated."""
    from slope_stability import HEIGHT, RUN, WATER_WEIGHT

    def ground(x):
        return HEIGHT * jnp.clip(x / RUN, 0.0, 1.0)

    def objective(params, circles):
        left, right, radius = circles.T
        rise = ground(right) - ground(left)
        chord = jnp.hypot(right - left, rise)
        setback = jnp.sqrt(radius**2 - chord**2 / 4) / chord
        x = left + (np.arange(count)[:, None] + 0.5) * (right - left) / count
        sin = (x - (left + right) / 2 + setback * rise) / radius
        cos = jnp.sqrt(1 - sin**2)
        base = ground(left) + rise / 2 + setback * (right - left) - radius * cos

        top, stress = ground(x), jnp.where(x > RUN, params["surcharge"], 0.0)
        cohesion, friction, reached = 0.0, 0.0, True
        for soil in params["soils"]:
            lower = jnp.minimum(top, jnp.maximum(soil["bottom"], base))
            stress, top = stress + soil["unit_weight"] * (top - lower), lower
            cohesion = jnp.where(reached, soil["cohesion"], cohesion)
            friction = jnp.where(reached, jnp.tan(jnp.radians(soil["friction"])), friction)
            reached = soil["bottom"] > base
        pore = WATER_WEIGHT * jnp.maximum(ground(x) * params["water_level"] / HEIGHT - base, 0.0)
        terms = (cohesion + (stress - pore) * friction) / jnp.sum(stress * sin, 0), sin * friction

        def update(strength, tilt, safety):
            return jnp.sum(strength / jnp.maximum(cos + tilt / safety, 0.2), axis=0)

        frozen = functools.partial(update, *lax.stop_gradient(terms))
        root = _converge(frozen, jnp.full(len(circles), 1.5), 1e-12, 1000)
        slope = jax.jvp(frozen, (root,), (jnp.ones_like(root),))[1]
        factors = root + (update(*terms, root) - root) / (1 - slope)
        return (np.log(len(circles)) - logsumexp(-20 * factors)) / 20

    return _compiled(objective, params, np.array(circles))


def mortgage_pool(params, note_rate, tranches, shocks):
    """Forward mode through one scan. What a tranche is owed follows from the pool's balance."""
    from mortgage_pool import MORTGAGE_SPREAD, SEASONS, SHORT_RATE, Model

    face, coupon, quote = np.array(tranches).T
    junior = face.sum() - np.cumsum(face)
    month, monthly = np.arange(len(shocks)), note_rate / 12
    amortised = monthly / ((1 + monthly) ** (len(shocks) - month) - 1)
    seasoning = np.minimum((month + 1) / 30, 1.0) * np.array(SEASONS)[month % 12]

    def owed(pool):
        return jnp.clip(pool - junior[:, None], 0.0, face[:, None])

    def objective(vector, shocks):
        p = Model(*vector)
        decay = jnp.exp(-p.reversion / 12)
        spread = p.volatility * jnp.sqrt((1 - decay**2) / (2 * p.reversion))

        def step(state, data):
            (rate, accrued, pool, surviving), (shock, amortised, seasoning) = state, data
            accrued += (rate + p.oas) / 12
            incentive = note_rate - (0.6 * rate + 0.4 * p.level + MORTGAGE_SPREAD)
            s_curve = 0.5 + jnp.arctan(p.steepness * (100 * incentive - 1)) / np.pi
            refinancing = p.refinancing * s_curve * jnp.exp(-p.burnout * (1 - surviving))
            kept = jnp.exp(jnp.log(1 - p.turnover * seasoning - refinancing) / 12)
            left = pool * (1 - amortised) * kept
            cash = owed(pool) * (1 + coupon[:, None] / 12) - owed(left)
            rate = p.level + (rate - p.level) * decay + spread * shock
            return (rate, accrued, left, surviving * kept), cash @ jnp.exp(-accrued)

        paths = shocks.shape[1]
        start = tuple(jnp.full(paths, x) for x in (SHORT_RATE, 0.0, face.sum(), 1.0))
        values = lax.scan(step, start, (shocks, amortised, seasoning))[1]
        return jnp.sum((100 * values.sum(0) / (paths * face) - quote) ** 2)

    next_shocks = np.roll(np.hstack([shocks, -shocks]), -1, axis=0)
    return _as_dataclass(_bind(_forward_mode(objective), np.array(params), next_shocks), Model)


def wavefront_retrieval(params, orders, defocus, spectrum, counts):
    """Each colour's basis is laid out beforehand, on the square that holds the largest pupil."""
    from wavefront_retrieval import OBSTRUCTION, zernike

    pixels = counts.shape[-1]
    microns, weights = np.array(spectrum).T
    radii = pixels / 4 * 0.6 / microns
    axis = np.arange(pixels) - (pixels - 1) / 2
    y, x = np.meshgrid(*[axis[np.abs(axis) <= radii.max()]] * 2, indexing="ij")
    rho = np.hypot(x, y) / radii[:, None, None]
    pupil = (rho <= 1) & (rho >= OBSTRUCTION)
    wavenumber = pupil * (2 * np.pi / microns)[:, None, None]
    basis = np.array([wavenumber * zernike(n, m, rho, np.arctan2(y, x)) for n, m in orders])
    # By Parseval's theorem, the sum of an image is known from its pupil.
    amplitude = pupil * np.sqrt(weights / pupil.sum((1, 2)))[:, None, None] / pixels
    focus = amplitude * np.exp(1j * defocus[:, None, None, None] * wavenumber * (2 * rho**2 - 1))
    frequency2 = np.fft.fftfreq(pixels)[:, None] ** 2 + np.fft.rfftfreq(pixels) ** 2

    def objective(params, basis, focus, counts):
        wave = focus * jnp.exp(1j * jnp.tensordot(params["zernike"], basis, 1))
        far = jnp.fft.fft2(wave, (pixels, pixels))
        images = jnp.sum(far.real**2 + far.imag**2, axis=1)
        blur = jnp.exp(-2 * np.pi**2 * params["jitter"] ** 2 * frequency2)
        blurred = jnp.fft.irfft2(jnp.fft.rfft2(images) * blur)
        model = jnp.exp(params["log_flux"])[:, None, None] * blurred + params["sky"][:, None, None]
        return 2 * jnp.mean(model - counts + counts * jnp.log(jnp.maximum(counts, 1) / model))

    unshifted = np.fft.ifftshift(counts, axes=(1, 2))
    return _bind(jax.value_and_grad(objective), params, basis, focus, unshifted)


def lap_time(params, centre, normals, laps):
    """All laps at once, in squared speeds, on a track rolled to start at its tightest point."""
    from lap_time import DRY_MASS, GRAVITY, HALF_WIDTH, POWER, TOP_SPEED

    knots, lap = len(params["offsets"]), np.arange(laps)
    apart = np.arange(len(centre))[:, None] / len(centre) - np.arange(knots) / knots
    bumps = np.exp(knots**2 / 30 * (np.cos(2 * np.pi * apart) - 1))

    def objective(params, bumps, centre, normals):
        line = centre + HALF_WIDTH * jnp.tanh(bumps @ params["offsets"])[:, None] * normals
        ahead = jnp.roll(line, -1, axis=0) - line
        behind = jnp.roll(ahead, 1, axis=0)
        ds = jnp.linalg.norm(ahead, axis=1)
        turn = jnp.abs(behind[:, 0] * ahead[:, 1] - behind[:, 1] * ahead[:, 0])
        curvature = 2 * turn / (ds * jnp.roll(ds, 1) * jnp.linalg.norm(ahead + behind, axis=1))
        ds, curvature = jnp.roll(jnp.stack([ds, curvature]), -jnp.argmax(curvature), axis=1)

        wing, mass = params["wing"], DRY_MASS + 1.8 * (laps - lap)
        grip = 1.6 * (1 - 0.003 * lap * (1.5 - 0.5 * wing))
        downforce, drag = (1.2 + 1.1 * wing) / mass, (0.55 + 0.3 * wing**2) / mass
        excess = curvature[:, None] - grip * downforce
        limit = grip * GRAVITY / jnp.maximum(excess, grip * GRAVITY / TOP_SPEED**2)

        def spare_grip(v2, k):
            return jnp.sqrt(1.02 * (grip * (GRAVITY + downforce * v2)) ** 2 - (v2 * k) ** 2)

        def accelerate(v2, data):
            cap, k, ds = data
            push = jnp.minimum(spare_grip(v2, k), POWER / mass * lax.rsqrt(v2))
            return jnp.minimum(cap, v2 + 2 * ds * (push - drag * v2)), v2

        def brake(v2, data):
            cap, k, ds = data
            return (jnp.minimum(cap, v2 + 2 * ds * (spare_grip(v2, k) + drag * v2)),) * 2

        track = jnp.roll(limit, -1, axis=0), curvature, ds
        at_apex, v2 = lax.scan(_recomputed(accelerate), limit[0], track)
        track = v2.at[0].set(at_apex), jnp.roll(curvature, -1), ds
        v = jnp.sqrt(lax.scan(_recomputed(brake), at_apex, track, reverse=True)[1])
        return jnp.sum(2 * ds[:, None] / (v + jnp.roll(v, -1, axis=0))) / laps

    return _compiled(objective, params, bumps / bumps.sum(1, keepdims=True), centre, normals)
