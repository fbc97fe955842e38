"""Exact mass and MassAD, against published numbers and the definitions."""

import numpy as np
import pytest

from massnb import MassAD, mass_1d

EQUALLY_SPACED = {  # Ting, Zhou, Liu and Tan (KDD 2010): the first ten of 20 points
    1: [10.00, 10.95, 11.79, 12.53, 13.16, 13.68, 14.10, 14.42, 14.63, 14.74],
    2: [4.97, 6.23, 7.21, 7.99, 8.61, 9.10, 9.48, 9.76, 9.93, 10.02],
    3: [2.39, 3.57, 4.38, 4.99, 5.47, 5.84, 6.12, 6.33, 6.46, 6.53],
}


@pytest.mark.parametrize("level", EQUALLY_SPACED)
def test_published_levels(level):
    half = EQUALLY_SPACED[level]
    assert mass_1d(np.arange(20), level) == pytest.approx(half + half[::-1], abs=0.01)


def test_published_five_points_in_input_order():
    assert mass_1d([0.78, 0.10, 0.90, 0.54, 0.26]) == pytest.approx([3.05, 2.4, 2.6, 3.35, 3.0])


@pytest.mark.parametrize("seed", range(10))
def test_level_one_is_the_sum_of_distances_with_ties(seed):
    x = np.random.default_rng(seed).gamma(2, size=60).round(1)
    assert mass_1d(x) == pytest.approx(len(x) - np.abs(x - x[:, None]).sum(axis=1) / np.ptp(x))


def recursive_mass(x, level):
    if level == 0 or (len(x) > 1 and np.ptp(x) == 0):
        return np.full(len(x), len(x))
    mass = np.zeros(len(x))
    for i in np.flatnonzero(np.diff(x)) + 1:
        sides = np.r_[recursive_mass(x[:i], level - 1), recursive_mass(x[i:], level - 1)]
        mass += sides * (x[i] - x[i - 1]) / np.ptp(x)
    return mass


@pytest.mark.parametrize("level", [2, 3, 4])
@pytest.mark.parametrize("seed", range(3))
def test_higher_levels_follow_the_definition_with_ties(level, seed):
    x = np.sort(np.random.default_rng(seed).integers(12, size=10) ** 2)
    assert mass_1d(x, level) == pytest.approx(recursive_mass(x, level))


@pytest.mark.parametrize("level", [1, 2])
@pytest.mark.parametrize("unit", [1e-300, 1e308])
def test_units_do_not_matter(level, unit):
    x = np.array([-1.5, -0.2, 0.1, 0.7, 1.5])
    assert mass_1d(x * unit, level) == pytest.approx(mass_1d(x, level))


@pytest.mark.parametrize(
    ("x", "level", "message"),
    [
        ([], 1, "not empty"),
        ([[1, 2]], 1, "one-dimensional"),
        ([1, np.nan], 1, "nan at position 1"),
        ([1, 2], 0, "level must be"),
        (np.arange(10**6), 2, "at most 4096"),
    ],
)
def test_bad_input(x, level, message):
    with pytest.raises(ValueError, match=message):
        mass_1d(x, level)


def test_table_edges():
    model = MassAD(3, random_state=0).fit([[0.10], [0.26], [0.54], [0.78], [0.90]])
    scores = model.score_samples([[0.019], [0.021], [0.399], [0.401], [0.959], [0.961]])
    assert scores == pytest.approx([0, 2.4, 3.0, 3.35, 2.6, 0])


@pytest.mark.parametrize("level", [1, 2])
def test_score_is_the_mean_of_the_mass_space(level):
    X = np.random.default_rng(0).normal(size=(900, 4)).round(1) * [1, 1e-9, 0, 1e9]
    model = MassAD(30, level=level, random_state=0).fit(X[:600])
    assert model.transform(X).shape == (900, 30)
    assert model.score_samples(X) == pytest.approx(model.transform(X).mean(axis=1), abs=1e-6)
