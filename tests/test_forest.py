"""MassForest's published scores against a plain node-by-node tree, and its default's extras."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from massnb import MassForest

X = np.random.default_rng(0).normal(size=(200, 3)) ** 3


def plain_mass_and_depth(row, rng, max_depth, leaf_size):
    """One row's leaf in a tree grown as in the paper, with a fresh column at every node."""
    sample = rng.choice(X, 64, replace=False)
    low, high = sample.min(axis=0), sample.max(axis=0)
    middle = rng.uniform(low, high)
    radius, depth = 2 * np.maximum(middle - low, high - middle), 0
    while depth < max_depth and len(sample) > leaf_size:
        j = rng.integers(3)
        sample = sample[(sample[:, j] < middle[j]) == (row[j] < middle[j])]
        radius[j] /= 2
        middle[j] += -radius[j] if row[j] < middle[j] else radius[j]
        depth += 1
    return len(sample), depth


FORMULAS = {
    "mass": lambda m, depth: m,
    "augmented": lambda m, depth: m * 2.0**depth,
    "log_augmented": lambda m, depth: depth + np.log2(np.maximum(m, 1)),
}


@pytest.mark.parametrize("scoring", FORMULAS)
@pytest.mark.parametrize("row", [[0.1, -0.2, 0.3], [4, 0, -2], [60, 1, 1]])
def test_published_scores_have_the_papers_expectation(scoring, row):
    rng, leaf_size = np.random.default_rng(0), 0 if scoring == "mass" else 4
    leaves = np.array([plain_mass_and_depth(row, rng, 10, leaf_size) for _ in range(600)])
    plain = FORMULAS[scoring](*leaves.T)
    options = dict(max_samples=64, max_depth=10, leaf_size=4, scoring=scoring, random_state=0)
    forest = MassForest(3000, **options).fit(X)
    ours = FORMULAS[scoring](*forest.mass_and_depth([row]))
    assert forest.score_samples([row])[0] == pytest.approx(ours.mean())
    assert abs(ours.mean() - plain.mean()) <= 4 * ours.std() * (1 / 600 + 1 / 3000) ** 0.5


@pytest.mark.parametrize("scoring", [*FORMULAS, "fenced"])
def test_cells_tile_the_work_space_and_hold_the_subsample(scoring):
    forest = MassForest(5, max_samples=50, scoring=scoring, random_state=0).fit(X)
    lower, upper, mass, depth = forest.cells(3)
    volume = (upper - lower).prod(axis=1) / (upper.max(axis=0) - lower.min(axis=0)).prod()
    assert volume == pytest.approx(2.0**-depth)
    assert volume.sum() == pytest.approx(1)
    assert mass.sum() == 50


def test_a_far_clump_does_not_hide_itself():
    rows = np.random.default_rng(0).normal(size=(1000, 1))
    rows[:30] = 15
    labels = MassForest(contamination=0.03, random_state=0).fit_predict(rows)
    assert np.flatnonzero(labels == -1).tolist() == list(range(30))


@pytest.mark.parametrize("n_errors", [1, 20])
def test_gross_errors_do_not_blind_their_column(n_errors):
    rng = np.random.default_rng(0)
    rows, fresh = rng.normal(size=(200, 3)), rng.normal(size=(400, 3))
    rows[:n_errors, 0] = -999_999_999
    fresh[:20, 0] = 7
    scores = MassForest(random_state=0).fit(rows).score_samples(fresh)
    assert roc_auc_score(np.arange(400) >= 20, scores) > 0.99


def test_rounding_in_a_constant_column_is_not_movement():
    forest = MassForest(random_state=0).fit(np.c_[X, np.full(200, 0.3)])
    assert forest.predict([[0, 0, 0, 0.1 + 0.2], [0, 0, 0, 0.31]]).tolist() == [1, -1]


def test_the_share_flagged_holds_beyond_the_pool():
    rows = np.sort(np.random.default_rng(0).normal(size=(100_000, 2)), axis=0)
    labels = MassForest(contamination=0.02, random_state=0).fit_predict(rows)
    assert np.mean(labels == -1) == pytest.approx(0.02, abs=0.005)
