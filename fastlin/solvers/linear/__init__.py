"""Solvers for linear problems. They only propose points; driver.py decides when a fit ends."""
