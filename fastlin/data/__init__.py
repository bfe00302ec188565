"""The data as solvers see it."""
