"""Spherical harmonics and surfaces, against shapes whose measures are known."""

import math

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from scipy.special import sph_harm_y

from cytoteach.harmonics import BANDS, UNIT_SPHERE, band_energy, basis, globe
from cytoteach.surface import VERTICES, Surface

SPHERE = globe(VERTICES)
SPACING = np.array([0.5, 0.2, 0.2])


def ellipsoid(axes, turn=None):
    directions = SPHERE.directions if turn is None else turn.apply(SPHERE.directions)
    return SPHERE.expansion(1 / np.linalg.norm(directions / axes, axis=1))


def surface_of(coefficients, centre=(12, 12, 12), calibrated=True):
    return Surface.about_centroid(np.array(centre, float), coefficients, SPACING, calibrated)


@pytest.mark.parametrize(("degree", "order"), [(0, 0), (1, -1), (1, 0), (2, 2), (7, -3), (15, 4), (15, -15)])
def test_the_functions_are_the_real_parts_of_the_papers(degree, order):
    z, y, x = globe(50).directions.T
    known = sph_harm_y(degree, abs(order), np.arccos(z), np.arctan2(y, x)) * (-1) ** order
    expected = (known.imag if order < 0 else known.real) * math.sqrt(2 if order else 1)
    assert basis(globe(50).directions)[degree * (degree + 1) + order] == pytest.approx(expected, abs=1e-5)


def test_the_transform_undoes_its_inverse():
    coefficients = np.random.default_rng(0).normal(size=BANDS**2)
    assert SPHERE.expansion(SPHERE.values(coefficients)) == pytest.approx(coefficients, abs=0.03)


def test_a_weighted_fit_bridges_a_gap():
    true = ellipsoid((8, 10, 10))
    seen = SPHERE.directions[:, 0] < 0.85
    radii, found = np.where(seen, SPHERE.values(true), 99), np.array([9 * UNIT_SPHERE])
    for _ in range(3):
        found = SPHERE.fit(radii, seen.astype(float), found, BANDS, 5e-5)
    assert SPHERE.values(found) == pytest.approx(SPHERE.values(true), abs=0.25)


def test_band_energy_is_the_same_under_rotation_and_scaling():
    plain = band_energy(ellipsoid((4, 6, 7)))
    turned = band_energy(ellipsoid((12, 18, 21), Rotation.from_rotvec([0.4, -1.1, 0.7])))
    assert plain[2] > 0.01
    assert turned == pytest.approx(plain, rel=0.01, abs=1e-6)


def test_a_sphere_seen_from_the_side_is_expanded_about_its_centre():
    along = 3 * SPHERE.directions[:, 2]
    surface = surface_of(SPHERE.expansion(along + np.sqrt(along**2 + 10**2 - 3**2)))
    assert surface.centre == pytest.approx((12, 12, 15), abs=0.01)
    assert surface.coefficients == pytest.approx([10 * UNIT_SPHERE] + [0] * 255, abs=0.02)


def test_the_measures_of_a_spheroid():
    columns = surface_of(ellipsoid((10, 6, 6))).columns()
    volume, area = 4 / 3 * math.pi * 360, 2 * math.pi * 36 * (1 + 10 / (6 * 0.8) * math.asin(0.8))
    assert columns["fitted_volume_um3"] == pytest.approx(volume, rel=0.005)
    assert columns["fitted_area_um2"] == pytest.approx(area, rel=0.005)
    assert columns["fitted_sphericity"] == pytest.approx(np.cbrt(36 * math.pi * volume**2) / area, rel=0.002)


def test_a_surface_without_calibration_claims_no_micrometres():
    columns = surface_of(ellipsoid((5, 5, 5)), calibrated=False).columns()
    assert all(math.isnan(value) == ("_um" in name) for name, value in columns.items())


def test_the_mesh_is_closed_and_faces_outwards():
    mesh = trimesh.Trimesh(*surface_of(ellipsoid((4, 6, 10))).mesh())
    assert mesh.is_watertight
    assert mesh.volume == pytest.approx(1005, rel=0.01)


@pytest.mark.parametrize("centre", [(12, 12, 12), (0, 23, 5)])
def test_the_voxels_are_those_inside_the_surface_and_the_stack(centre):
    shape = (48, 120, 120)
    box, mask = surface_of(ellipsoid((6, 8, 10)), centre).voxels(shape)
    painted = np.zeros(shape, bool)
    painted[box] = mask
    reached = np.linalg.norm((np.moveaxis(np.indices(shape), 0, -1) * SPACING - centre) / (6, 8, 10), axis=-1)
    assert painted[reached < 0.99].all()
    assert not painted[reached > 1.01].any()
