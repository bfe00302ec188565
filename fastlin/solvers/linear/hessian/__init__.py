"""Estimates of the Hessian: what each costs, and how to solve with it."""
