import numpy as np

from mola_lo_py.estimation.drawing import draw


def test_one_point_of_each_voxel_whatever_the_order_and_the_misses():
    rng = np.random.default_rng(0)
    points = rng.uniform(-20, 20, (60_000, 3)).astype(np.float32)
    within = np.linalg.norm(points, axis=1) <= 25
    rows, returns = draw(points, 1.0, 0.0, 25.0, 0)
    assert returns == within.sum()
    assert sorted(np.floor(points[rows]).tolist()) == np.unique(np.floor(points[within]), axis=0).tolist()
    other = rng.permutation(np.vstack([points, np.full((5000, 3), np.nan)]))
    np.testing.assert_array_equal(other[draw(other, 1.0, 0.0, 25.0, 0)[0]], points[rows])


def test_the_first_round_keeps_most_voxels_of_a_dense_scan():
    directions = np.random.default_rng(0).normal(size=(200_000, 3))
    points = directions / np.abs(directions / (20.2, 10.2, 5.2)).max(axis=1, keepdims=True)
    (every, _), (most, _) = (draw(points, 0.5, 0.0, 100.0, usual) for usual in (0, len(points)))
    assert 0.75 * len(every) < len(most) < len(every)
    assert len(np.unique(np.floor(points[most] / 0.5), axis=0)) == len(most)
