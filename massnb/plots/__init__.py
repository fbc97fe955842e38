"""Figures of fitted models. Each takes an optional `ax` and returns it."""

from .alarms import plot_reasons, plot_scores, plot_timeline
from .cells import plot_cells
from .changes import plot_change
from .curves import plot_decision_curve, plot_mass_curve
from .frontier import plot_frontier
from .series import plot_series

__all__ = [
    "plot_cells",
    "plot_change",
    "plot_decision_curve",
    "plot_frontier",
    "plot_mass_curve",
    "plot_reasons",
    "plot_scores",
    "plot_series",
    "plot_timeline",
]
