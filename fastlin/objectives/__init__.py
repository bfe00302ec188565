"""What a linear fit minimises, and the proof of how near it has come.

Shapes, here and in the solvers: m rows, n features, k outputs. θ is k × variables, where the
variables are the n weights and then the intercept, if there is one. Scores and slopes are k × m.
"""
