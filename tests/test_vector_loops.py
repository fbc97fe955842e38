"""The traced loops against their definitions in plain NumPy, on awkward sizes and values."""

import numpy as np
import pytest

from massnb.internals.sampling import draw_subsamples
from massnb.mass.paths import Cuts, digit_masks, trace
from massnb.mass.steps import find_steps, index_steps


@pytest.mark.parametrize("dtype", [np.uint32, np.float64])
@pytest.mark.parametrize("most", [1, 15, 16, 17, 256, 257, 4096, 4097, 70_000])
def test_a_search_finds_the_step_of_every_edge(dtype, most):
    rng = np.random.default_rng(most)
    least, greatest = (0, 2**32 - 1) if dtype is np.uint32 else (-np.inf, 1e308)
    functions = [
        np.r_[least, np.sort(rng.choice(2**32 - 2, size, replace=False)) + 1, greatest][:size]
        for size in (most, 1, most // 2 + 1)
    ] + [np.array([least, greatest])]
    keys = [np.r_[rng.choice(f, 40), rng.choice(f, 40) - 1, greatest] for f in functions]
    keys = np.clip(keys, 0, greatest).astype(dtype)
    first = np.cumsum([0, *map(len, functions)])
    found = find_steps(keys, index_steps(first, np.concatenate(functions).astype(dtype)))
    for f, starts in enumerate(functions):
        assert np.array_equal(found[f], first[f] + starts.searchsorted(keys[f], "right") - 1)


@pytest.mark.parametrize("width", [1, 2, 3, 5, 11, 40, 300])
@pytest.mark.parametrize("depth", [1, 7, 32])
def test_a_path_is_the_digits_of_its_columns_to_the_last_bit(width, depth):
    rng = np.random.default_rng([width, depth])
    column = rng.integers(width, size=(30, depth), dtype=np.uint32)
    column[::2] = np.arange(depth) % width
    scale = (10 ** rng.uniform(-3, 3, (30, width))).astype(np.float32)
    origin = ((rng.normal(0, 0.3, scale.shape) - 1.5) / scale).astype(np.float32)
    middles = (origin + 1.5 / scale).T
    near = [
        middles + ulps * np.spacing(size) for ulps in (-1, 0, 1) for size in (middles, origin.T)
    ]
    Z = np.hstack([*near, rng.standard_cauchy((width, 37))], dtype=np.float32)
    cuts = Cuts(column, digit_masks(column), origin, scale)
    for tree, paths in enumerate(trace(Z, cuts)):
        mapped = ((Z.T - origin[tree]) * scale[tree]).clip(1, 2 - 2.0**-23).astype(np.float64)
        expected = np.zeros(len(paths), np.int64)
        for level, j in enumerate(column[tree]):
            n_cuts = np.count_nonzero(column[tree, : level + 1] == j)
            expected += (mapped[:, j] * 2.0**n_cuts % 2).astype(np.int64) << (31 - level)
        assert np.array_equal(paths, expected)


@pytest.mark.parametrize(("n_rows", "size"), [(1, 5), (2, 1), (9, 9), (300, 256), (3 * 10**7, 256)])
def test_subsamples_are_floyds_on_numpys_own_draws(n_rows, size):
    ours, theirs, size = np.random.default_rng(0), np.random.default_rng(0), min(size, n_rows)
    picks = theirs.integers(np.arange(n_rows - size, n_rows) + 1, size=(20, size))
    for found, drawn in zip(draw_subsamples(ours, n_rows, size, 20), picks, strict=True):
        expected = []
        for newest, pick in enumerate(drawn, n_rows - size):
            expected.append(newest if pick in expected else pick)
        assert found.tolist() == expected
    assert ours.random() == theirs.random()
