"""Pictures of a fit. Each function draws on `ax`, or on a new Axes, and returns it.

They need matplotlib: pip install matplotlib.
"""

from fastlin.plot.grid import score_grid
from fastlin.plot.history import convergence
from fastlin.plot.odds import odds_ratios
from fastlin.plot.paths import coefficient_path, score_path

__all__ = ["coefficient_path", "convergence", "odds_ratios", "score_grid", "score_path"]
