"""numpy-financial: sensitivities of a project's return, a mortgage and a loan's true rate."""

import numpy as np
import numpy_financial as npf


def project_return(cash_flows):
    return npf.irr(cash_flows)


def mortgage_interest_value(p, discount):
    months = np.arange(1, 301)
    interest = npf.ipmt(p[0] / 12.0, months, 300, p[1] - p[2])
    return -npf.npv(discount / 12.0, interest)


def annual_percentage_rate(p, months):
    payment = npf.pmt(p[0] / 12.0, months, p[1])
    return 12.0 * npf.rate(months, payment, p[1] - p[2], 0.0)


GRAD_CASES = [
    (project_return, lambda: (np.array([-900.0, 120.0, 210.0, 280.0, 330.0, 360.0]),), None),
    (mortgage_interest_value, lambda: (np.array([0.047, 380000.0, 60000.0]), 0.03), None),
    (annual_percentage_rate, lambda: (np.array([0.069, 24000.0, 650.0]), 60), None),
]
