"""`register`, as a user calls it."""

import numpy as np
import pytest
from clouds import box, errors, moved, pose
from numpy.testing import assert_allclose, assert_array_equal

from mola_lo_py import Config, InputError, register
from mola_lo_py.files.clouds import read_cloud
from mola_lo_py.geometry import lie

METHODS = ["gicp", "vgicp", "ndt_blend"]
T_TRUE = pose((0.3, -0.2, 0.05), (1, -1, 4))
TARGET = box(0)
SOURCE = moved(np.linalg.inv(T_TRUE), box(1))


def settings(**values):
    return Config().update({"registration": values})


@pytest.fixture(scope="module")
def scan_pair(data_dir):
    source, target = (read_cloud(data_dir / "scan-pair" / name).points for name in ("source.ply", "target.ply"))
    return source, target, np.loadtxt(data_dir / "scan-pair" / "T_target_source.txt")


@pytest.mark.parametrize(
    ("method", "values"),
    [
        *[
            (method, {"regularization": name})
            for method in ("gicp", "vgicp")
            for name in ("plane", "none", "min_eig", "normalized_min_eig", "frobenius")
        ],
        ("vgicp", {"accumulation": "multiplicative"}),
        ("vgicp", {"accumulation": "additive_weighted"}),
        ("gicp", {"regularization": "none", "pair.downsampling": 0.1}),
        ("ndt_blend", {}),
        ("ndt_blend", {"pair.downsampling": 0.5}),
        ("ndt_blend", {"ndt_blend.temperature": 0.05}),
        ("ndt_blend", {"ndt_blend.temperature": 0.1, "ndt_blend.run_up_to_iteration": 3}),
    ],
    ids=str,
)
def test_the_real_pair(scan_pair, method, values):
    source, target, T_reference = scan_pair
    result = register(source, target, method, config=settings(**values))
    assert np.less(errors(result.T_target_source, T_reference), (0.05, 0.5)).all()
    assert result.converged


@pytest.mark.parametrize("method", METHODS)
def test_a_room_with_misses_in_it(method):
    source = np.r_[SOURCE, np.zeros((500, 3)), np.full((500, 3), np.nan), [[np.inf, 0, 0], [1e8, 0, 0]]]
    result = register(source, TARGET.astype(np.float32), method)
    assert result.converged
    assert np.less(errors(result.T_target_source, T_TRUE), (0.005, 0.05)).all()


def test_a_small_object_gets_a_precision_of_its_own_size():
    T = pose((0.01, -0.006, 0.002), (1, -1, 4))
    result = register(moved(np.linalg.inv(T), box(1) / 30), TARGET / 30)
    assert result.converged
    assert np.less(errors(result.T_target_source, T), (2e-4, 0.05)).all()


def test_a_few_points_on_an_end_wall_fix_the_place_along_a_corridor():
    def corridor(seed):
        return np.r_[box(seed, 20_000, (40, 4, 1.5), walls=(1, 2)), box(seed, 100, (41, 1, 1), walls=(0,))]

    result = register(corridor(1) - (0.4, 0, 0), corridor(0))
    assert_allclose(result.T_target_source[:3, 3], (0.4, 0, 0), atol=0.02)


@pytest.mark.parametrize("method", METHODS)
def test_a_guess_in_survey_coordinates(method):
    T_world_room = pose((4e5, 5e6, 200), (0, 0, 120))
    result = register(SOURCE, moved(T_world_room, TARGET), method, initial_guess=T_world_room)
    assert np.less(errors(result.T_target_source, T_world_room @ T_TRUE), (0.005, 0.05)).all()


@pytest.mark.parametrize("method", METHODS)
def test_the_thread_count_changes_nothing(method):
    one, two = (register(SOURCE, TARGET, method, config=Config(threads=count)) for count in (1, 2))
    assert_array_equal(one.T_target_source, two.T_target_source)
    assert_array_equal(one.covariance, two.covariance)


def test_the_covariance_is_in_the_source_s_own_frame():
    T_moved_source = pose((30, 0, 0), (0, 0, 90))
    # The model's features are in the source's axes, so only the analytic covariance turns with them exactly.
    config = settings(pair={"downsampling": 0}).update({"uncertainty.model": "analytic"})
    plain = register(SOURCE, TARGET, config=config)
    other = register(moved(T_moved_source, SOURCE), TARGET, "gicp", np.linalg.inv(T_moved_source), config)
    back = lie.adjoint(np.linalg.inv(T_moved_source))
    sigmas = np.sqrt(plain.covariance.diagonal())
    assert_allclose((back @ other.covariance @ back.T - plain.covariance) / np.outer(sigmas, sigmas), 0, atol=0.1)


@pytest.mark.parametrize(("model", "factor"), [("analytic", 100), ("learned", 20)])
def test_the_covariance_is_wide_along_a_corridor(model, factor):
    corridor, config = {"half_sizes": (15, 1.5, 1.5), "walls": (1, 2)}, Config().update({"uncertainty.model": model})
    sigmas = np.sqrt(register(box(0, **corridor), box(1, **corridor), config=config).covariance.diagonal())
    assert sigmas[0] > factor * sigmas[1:3].max()


def test_target_weights_choose_between_two_copies_of_a_room():
    shift = np.array((0.06, 0.06, 0.06))
    target, config = np.r_[TARGET, box(2) + shift], settings(accumulation="additive_weighted", pair={"downsampling": 0})
    for weights, expected in (((1, 0), 0 * shift), ((0, 1), shift)):
        result = register(box(1), target, "vgicp", config=config, target_weights=np.repeat(weights, len(TARGET)))
        assert_allclose(result.T_target_source[:3, 3], expected, atol=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_clouds_that_do_not_meet_have_not_converged(method):
    result = register(SOURCE + 100, TARGET, method)
    assert not result.converged
    assert_allclose(result.T_target_source, np.eye(4), atol=1e-9)
    assert np.linalg.eigvalsh(result.covariance).min() > 1


@pytest.mark.parametrize("limit", [1, 3])
def test_the_iteration_limit_holds(limit):
    result = register(SOURCE, TARGET, config=settings(max_iterations=limit))
    assert (result.iterations, result.converged) == (limit, False)


@pytest.mark.parametrize("method", METHODS)
def test_exact_data_gives_a_finite_positive_covariance(method):
    room = box(0, noise=0.0)
    result = register(room, room, method, config=settings(regularization="none"))
    assert np.less(errors(result.T_target_source, np.eye(4)), (0.005, 0.05)).all()
    assert np.linalg.eigvalsh(result.covariance).min() > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source": SOURCE.T}, r"source must have the shape \(N, 3\)"),
        ({"target": []}, "target has 0 finite points"),
        ({"source": np.full((100, 3), np.nan)}, "source has 0 finite points"),
        ({"target": np.ones((100, 3))}, "target has 1 finite points"),
        ({"method": "icp"}, "gicp, vgicp or ndt_blend, not 'icp'"),
        ({"initial_guess": np.zeros((4, 4))}, "initial_guess must be a rigid transform"),
        ({"target_weights": [1, 2]}, "one value per point"),
        ({"target_weights": -np.ones(len(TARGET))}, "not negative"),
        ({"config": {"threads": 1}}, "config must be a Config"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        register(**{"source": SOURCE, "target": TARGET, **arguments})
