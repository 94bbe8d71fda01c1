"""Two-compartment pharmacokinetics with repeated doses and censored concentrations."""

from collections import namedtuple

import numpy as np
from scipy.linalg import expm
from scipy.special import log_ndtr

PK = namedtuple("PK", "ka CL V1 Q V2 sigma")
Event = namedtuple("Event", "time kind value", defaults=[None])


def rate_matrix(p):
    k10, k12, k21 = p.CL / p.V1, p.Q / p.V1, p.Q / p.V2
    return np.array([[-p.ka, 0, 0], [p.ka, -k10 - k12, k21], [0, k12, -k21]])


def simulate(typical, patients, lloq):
    rows = []
    for patient in patients:
        size = patient.get("weight", 70) / 70
        p = typical._replace(CL=typical.CL * size**0.75, V1=typical.V1 * size)
        K, amounts, now = rate_matrix(p), np.zeros(3), 0
        for event in sorted(patient["doses"] + patient["samples"], key=lambda e: e.time):
            if event.time > now:
                amounts, now = expm(K * (event.time - now)).dot(amounts), event.time
            if event.kind in ("oral", "iv"):
                amounts[["oral", "iv"].index(event.kind)] += event.value
            else:
                rows.append(
                    {
                        "id": patient["id"],
                        "time": now,
                        "pred": amounts[1] / p.V1,
                        "obs": event.value,
                    }
                )
    return rows


def objective(typical, patients, lloq):
    ofv = 0
    for row in simulate(typical, patients, lloq):
        if row["obs"] is None:
            ofv -= 2 * log_ndtr(np.log(lloq / row["pred"]) / typical.sigma)
        else:
            ofv += (np.log(row["obs"] / row["pred"]) / typical.sigma) ** 2 + 2 * np.log(
                typical.sigma
            )
    return ofv


def make_args():
    first = {
        "id": "S01",
        "weight": 82.0,
        "doses": [Event(12.0 * i, "oral", 200.0) for i in range(3)],
        "samples": [Event(1.0, "obs", 3.1), Event(11.5, "obs", 0.9), Event(26.0, "obs", 4.4)],
    }
    second = {
        "id": "S02",
        "doses": [Event(0.0, "iv", 100.0)],
        "samples": [Event(0.5, "obs", 2.8), Event(6.0, "obs", 0.8), Event(36.0, "obs")],
    }
    return PK(ka=1.1, CL=6.0, V1=30.0, Q=4.0, V2=45.0, sigma=0.25), [first, second], 0.1
