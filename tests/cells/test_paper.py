"""Each step of Keuper et al. 2010, against a case with a known answer."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.special import expit

from cytoteach.cells import flow
from cytoteach.cells.clusters import k_means
from cytoteach.cells.edges import Edge, EdgeFilter, candidates, profiles_at
from cytoteach.cells.grid import Grid
from cytoteach.cells.hough import sphere_centres
from cytoteach.harmonics import globe

SPACING = np.array([0.6, 0.5, 0.5])
SHAPE = (41, 49, 49)
CENTRE = np.array([12.0, 12.0, 12.0])
OFFSETS = np.moveaxis(np.indices(SHAPE), 0, -1) * SPACING - CENTRE
DISTANCE = np.linalg.norm(OFFSETS, axis=-1)


def grid_of(values, spacing=SPACING):
    return Grid(np.ascontiguousarray(values, np.float32), np.zeros(3), spacing)


def ball(radius):
    return expit((radius - DISTANCE) / 0.4)


def test_smoothing_widens_a_spot_by_sigma_on_every_axis():
    spot = grid_of(DISTANCE == 0).smoothed(1.5).values
    assert spot.sum() == pytest.approx(1, rel=1e-3)
    # The Gaussian is cut at 2.3 sigma, which narrows it a little.
    assert np.sqrt(np.einsum("zyx,zyxa->a", spot, OFFSETS**2)) == pytest.approx([1.5] * 3, rel=0.06)


@pytest.mark.parametrize("values", [ball(2.5), 1 - ball(2.5), ball(2.9) - ball(2.1)])
def test_hough_finds_the_centre_of_bright_dark_and_hollow_spheres(values):
    assert sphere_centres(grid_of(values), 2.5)[0] == pytest.approx(CENTRE, abs=0.1)


def test_hough_finds_no_sphere_at_a_wall():
    assert len(sphere_centres(grid_of(expit(OFFSETS[..., 2])), 2.5)) == 0


def test_candidates_lie_on_the_steepest_slope_and_cover_it():
    points, strength, _ = candidates(grid_of(ball(8)))
    offsets = points[strength > 0.1 * strength.max()] - CENTRE
    distances = np.linalg.norm(offsets, axis=1)
    assert distances == pytest.approx(8, abs=0.15)
    assert (globe(200).directions @ (offsets.T / distances)).max(1).min() > np.cos(0.1)


def test_a_profile_is_the_radial_derivative_over_its_largest_entry():
    # The derivative of r² is 2r. About r = 6 the entries are at r = 2 to 9.
    points = CENTRE + 6 * globe(20).directions
    expected = np.tile(np.arange(2, 10)[:, None] / 9, 20)
    for values, sign in ((DISTANCE**2, 1), (7 * DISTANCE**2 + 100, 1), (-(DISTANCE**2), -1)):
        assert profiles_at(grid_of(values), CENTRE, points, 1.0, 8) == pytest.approx(
            sign * expected, abs=0.02
        )


def test_k_means_finds_groups_that_are_apart():
    group = np.arange(600) % 6
    member = k_means(np.eye(8)[group] + np.random.default_rng(0).normal(0, 0.05, (600, 8)), 6)
    assert len(set(zip(group, member, strict=True))) == len(set(member)) == 6


def test_a_cluster_becomes_its_mean_and_covariance():
    edge = Edge.of(np.array([[1, 0, 0, 0.5], [0, 0, 1, 0.5]]), 1)
    assert edge.mean == (0.5, 0, 0.5, 0.5)
    assert edge.covariance == ((0.25, 0, -0.25, 0), (0, 0, 0, 0), (-0.25, 0, 0.25, 0), (0, 0, 0, 0))


def test_the_filter_gives_the_least_mahalanobis_distance():
    rng = np.random.default_rng(0)
    edges = [Edge.of(np.tanh(rng.normal(size=(50, 8)) @ rng.normal(size=(8, 8))), 0.3) for _ in range(3)]
    profiles = rng.uniform(-1, 1, (1500, 8)).astype(np.float32)
    apart = [(profiles - edge.mean, np.linalg.inv(edge.covariance + 0.02 * np.eye(8))) for edge in edges]
    squares = np.array([np.einsum("ni,ij,nj->n", gaps, inverse, gaps) for gaps, inverse in apart])
    least, which = EdgeFilter(edges, 0.02).nearest(profiles.T.copy())
    assert least == pytest.approx(squares.min(0), rel=1e-3)
    assert np.array_equal(which, squares.argmin(0))


def test_the_response_runs_from_0_to_1_and_peaks_on_the_chosen_edge():
    shell = grid_of(ball(9) - ball(4))
    outer = Edge.of(profiles_at(shell, CENTRE, CENTRE + 9 * globe(100).directions, 0.5, 8).T, 1)
    response = flow.filter_response(shell, CENTRE, EdgeFilter([outer]), 0.5).values
    assert response.min() == 0
    assert response[np.abs(DISTANCE - 9) < 0.05].min() > 0.9
    assert response[np.abs(DISTANCE - 9) > 1].max() < 0.8


def test_a_sheet_a_line_and_a_spot_answer_as_4_to_3_to_2():
    # Each has the same curvature across it, once the smoothing is negligible.
    turned = OFFSETS @ np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    shapes = [np.exp(-np.sum(turned[..., :axes] ** 2, -1) / (2 * 5**2)) for axes in (1, 2, 3)]
    answers = np.array([flow.plane_response(grid_of(each), 0.5).values[20, 24, 24] for each in shapes])
    assert answers == pytest.approx(np.array([4, 3, 2]) * (0.5 / 5) ** 2, rel=0.05)


def test_the_flow_solves_the_equation_of_xu_and_prince():
    spacing = np.array([1.2, 1, 1])
    edges = np.exp(-0.5 * (DISTANCE[::2, ::2, ::2] - 7) ** 2)[3:-3, 3:-3, 3:-3]
    slopes = np.array(np.gradient(np.pad(edges, 1, mode="edge"), *spacing))[:, 1:-1, 1:-1, 1:-1].reshape(
        3, -1
    )
    weight, laplace = np.sum(slopes**2, 0), sparse.csr_array((1, 1))
    for side, step in zip(edges.shape, spacing, strict=True):
        differences = sparse.eye_array(side - 1, side, k=1) - sparse.eye_array(side - 1, side)
        laplace = sparse.kronsum(differences.T @ differences / step**2, laplace)
    exact = spsolve((flow.SMOOTHNESS * laplace + sparse.diags_array(weight)).tocsc(), (weight * slopes).T).T
    field = flow.gradient_vector_flow(grid_of(edges, spacing)).reshape(3, -1)
    assert np.linalg.norm(field - exact) < 0.1 * np.linalg.norm(exact)


@pytest.mark.parametrize("start", [4, 10.5])
def test_a_sphere_evolves_onto_the_ridge_from_inside_and_outside(start):
    axes = np.array([6, 7.5, 9])
    ridge = grid_of(np.exp(-0.5 * ((np.linalg.norm(OFFSETS / axes, axis=-1) - 1) / 0.1) ** 2))
    coefficients = flow.evolved(ridge, flow.gradient_vector_flow(ridge), CENTRE, start, 0.5)
    assert len(coefficients) == 16**2
    true = 1 / np.linalg.norm(globe(500).directions / axes, axis=1)
    assert globe(500).values(coefficients) == pytest.approx(true, abs=0.15)
