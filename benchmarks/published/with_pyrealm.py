"""pyrealm: calibrate plant productivity, and find sensitivities of water use and tree growth."""

import numpy as np
from pyrealm.demography.flora import Flora, PlantFunctionalType
from pyrealm.demography.tmodel import StemAllocation, StemAllometry
from pyrealm.pmodel import PModel, PModelEnvironment

SEASON = np.sin(np.linspace(0.3, 2.8, 10))
TEMPERATURE = 6.0 + 17.0 * SEASON
DEFICIT = 300.0 + 900.0 * SEASON
LIGHT = 250.0 + 650.0 * SEASON
TOWER_GPP = 30.0 + 140.0 * SEASON**2


def environment(temperature, deficit, co2, fapar):
    return PModelEnvironment(
        tc=temperature,
        vpd=deficit,
        co2=np.full(10, co2),
        patm=np.full(10, 98000.0),
        fapar=fapar,
        ppfd=LIGHT,
    )


def productivity_fit(p):
    env = environment(TEMPERATURE, DEFICIT, 415.0, p[1] + p[2] * SEASON)
    return np.mean((PModel(env, reference_kphio=p[0]).gpp - TOWER_GPP) ** 2)


def water_use_efficiency(change):
    env = environment(TEMPERATURE + change[0], DEFICIT * change[1], change[2], 0.8 * SEASON)
    model = PModel(env)
    return np.average(model.iwue, weights=model.gpp)


def stem_growth(traits, diameters):
    tree = PlantFunctionalType(name="oak", a_hd=traits[0], h_max=traits[1], rho_s=traits[2])
    flora = Flora([tree])
    size = StemAllometry(flora, at_dbh=diameters)
    growth = StemAllocation(flora, size, whole_crown_gpp=1.6 * size.crown_area)
    return 1000.0 * np.mean(growth.delta_dbh)


GRAD_CASES = [
    (productivity_fit, lambda: (np.array([0.08, 0.3, 0.5]),), None),
    (water_use_efficiency, lambda: (np.array([2.0, 1.1, 520.0]),), None),
    (
        stem_growth,
        lambda: (np.array([110.0, 28.0, 260.0]), np.array([[0.1], [0.25], [0.5]])),
        None,
    ),
]
