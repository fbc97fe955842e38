"""Figures of fitted models. Each takes an optional `ax` and returns it."""

from .frontier import plot_frontier

__all__ = ["plot_frontier"]
