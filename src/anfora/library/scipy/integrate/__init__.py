"""`scipy.integrate`'s solvers of differential equations, and its adaptive quadrature."""
