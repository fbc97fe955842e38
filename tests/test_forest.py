"""MassForest's published scores against a plain node-by-node tree, and its default's extras."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from massnb import MassForest, MassStream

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


@pytest.mark.parametrize("scoring", FORMULAS)
def test_cells_tile_the_work_space_and_hold_the_subsample(scoring):
    forest = MassForest(5, max_samples=50, scoring=scoring, random_state=0).fit(X)
    lower, upper, mass, depth = forest.cells(3)
    volume = (upper - lower).prod(axis=1) / (upper.max(axis=0) - lower.min(axis=0)).prod()
    assert volume == pytest.approx(2.0**-depth)
    assert volume.sum() == pytest.approx(1)
    assert mass.sum() == 50


def test_the_default_cells_are_in_data_units_and_hold_their_rows():
    forest = MassForest(5, random_state=0).fit(X)
    lower, upper, *_ = forest.cells(0)
    rows = 0.9 * X[np.abs(X).max(axis=1) < 10]
    leaf = forest.apply(rows)[:, 0]
    assert ((lower[leaf] <= rows + 1e-5) & (rows < upper[leaf] + 1e-5)).all()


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


SEEDS = pytest.mark.parametrize("seed", range(3))


def flagged(rows, seed, fitted_on=None):
    return (
        MassForest(random_state=seed).fit(rows if fitted_on is None else fitted_on).predict(rows)
        < 0
    )


@SEEDS
def test_far_values_in_one_column_score_lowest(seed):
    rng = np.random.default_rng(seed)
    rows = np.r_[rng.uniform(100, 10_000, 100), rng.normal(size=900)][:, None]
    scores = MassForest(random_state=seed).fit(rows).score_samples(rows)
    assert scores[:100].max() < scores[100:].min()


@SEEDS
@pytest.mark.parametrize("n_faults", [120, 200])
@pytest.mark.parametrize(("place", "width"), [(0, 0), (-9999, 0), (90, 0.5), (65, 0.5), (65, 0)])
def test_a_clump_off_to_one_side_ranks_low(place, width, n_faults, seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(50, 5, (2000, 5))
    rows[:n_faults] = rng.normal(place, width, (n_faults, 5))
    forest = MassForest(random_state=seed).fit(rows)
    assert roc_auc_score(np.arange(2000) >= n_faults, forest.score_samples(rows)) >= 0.95
    assert place == 65 or (forest.predict(rows)[:n_faults] == -1).all()  # 65 is not gross


@SEEDS
def test_placeholders_are_flagged_and_hide_no_later_fault(seed):
    rows = np.random.default_rng(seed).normal(50, 5, (2000, 5))
    rows[:40] = -9999
    assert flagged(np.r_[rows[:40], [[50, 5000, 50, 50, 50]]], seed, fitted_on=rows).all()


@SEEDS
def test_small_and_plain_cases(seed):
    assert flagged([[1], [2], [3], [4], [5], [1e10]], seed).tolist() == [0, 0, 0, 0, 0, 1]
    rows = np.r_[[10] * 10, np.random.default_rng(seed).normal(size=990)][:, None]
    assert flagged(rows, seed)[:10].all()
    rows = np.r_[[3, 9, 20, 7, 100], np.zeros(995)][:, None]
    assert not flagged(rows, seed)[5:].any()


@SEEDS
@pytest.mark.parametrize("make", [MassForest, MassStream])
@pytest.mark.parametrize("n_heavy", [1, 10])
def test_heavy_tails_do_not_blind_another_column(make, n_heavy, seed):
    rng = np.random.default_rng(seed)
    rows = np.c_[rng.normal(size=2200), rng.lognormal(0, 2, (2200, n_heavy))]
    rows[2000:, 0] = 20
    assert (make(random_state=seed).fit(rows[:2000]).predict(rows[2000:]) == -1).all()


@SEEDS
@pytest.mark.parametrize("sigma", [1, 2])
def test_one_placeholder_among_thirty_heavy_columns(sigma, seed):
    rows = np.random.default_rng(seed).lognormal(0, sigma, (2000, 30))
    assert flagged(np.where(np.eye(30), -9999, np.median(rows, axis=0)), seed, fitted_on=rows).all()


@pytest.mark.parametrize("make", [MassForest, MassStream])
def test_gaps_are_judged_by_the_other_values_and_by_their_own_rarity(make):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 1)) + 0.1 * rng.normal(size=(3000, 3))
    rows[rng.random(3000) < 0.3, 2] = np.nan
    model = make(random_state=0).fit(rows)
    usual = [[1.5, 1.5, np.nan], [-1.5, -1.5, np.nan], [0, 0, 0]]
    strange = [[1.5, -1.5, np.nan], [30, 0, np.nan], [np.nan, 0, 0], [np.nan] * 3, [1.5, 1.5, -1.5]]
    assert model.predict(usual + strange).tolist() == [1] * 3 + [-1] * 5
    masked = np.ma.array(np.nan_to_num(rows, nan=-9999), mask=np.isnan(rows))
    assert np.array_equal(
        make(random_state=0).fit(masked).score_samples(masked), model.score_samples(rows)
    )
    with pytest.raises(ValueError, match="Column 1 holds infinity in row 1"):
        model.score_samples([[np.nan, 0, 0], [np.nan, np.inf, 0]])


@pytest.mark.parametrize("scoring", [*FORMULAS, "fenced"])
def test_a_column_or_a_table_of_gaps(scoring):
    forest = MassForest(scoring=scoring, random_state=0).fit(np.c_[X, np.full(200, np.nan)])
    assert forest.predict([[0, 0, 0, np.nan], [90, 90, 90, np.nan]]).tolist() == [1, -1]
    assert (forest.fit_predict(np.full((50, 2), np.nan)) == 1).all()
    with pytest.raises(ValueError, match="Row 1 holds NaN"):
        forest.apply([[0, 0], [0, np.nan]])


@SEEDS
def test_the_default_threshold_sees_holes_and_broken_correlations(seed):
    rng = np.random.default_rng(seed)
    angle = rng.uniform(0, 2 * np.pi, 2000)
    ring = np.c_[np.cos(angle), np.sin(angle)] + rng.normal(0, 0.08, (2000, 2))
    assert flagged(0.4 * ring[:200], seed, fitted_on=ring).all()
    line = rng.normal(size=(2000, 1)) + 0.1 * rng.normal(size=(2000, 2))
    off_line = line[:200] - np.sign(line[:200]) * [2, 0]
    assert flagged(off_line, seed, fitted_on=line).mean() > 0.9
