"""The numbers by which the tree judges a candidate."""

import numpy as np
from numpy.typing import NDArray

from cytoteach.nuclei import candidates as c
from cytoteach.nuclei.grid import USUAL

# Each feature, with what to tell the user when it is too low and too high.
FEATURES = {
    "peak": ("it has no clear centre", "its centre is unusually clear"),
    "centrality": ("little of it looks like the middle of a nucleus", "it is all middle"),
    "certainty": ("it hardly looks like the inside of a nucleus", "it is unusually distinct"),
    "volume": ("it is small", "it is large"),
    "completeness": ("it looks like a part of a nucleus", "it looks like more than one nucleus"),
    "scatter_z": ("it is unusually compact along z", "it seems to have two centres, one above the other"),
    "scatter_xy": ("it is unusually compact", "it seems to have two centres, side by side"),
    "off_centre": ("it is unusually symmetric", "it is lopsided"),
    "focus": ("its voxels disagree on where its centre is", "it is unusually regular"),
    "depth": ("it spans few planes", "it spans many planes"),
    "width": ("it is narrow", "it is wide"),
    "elongation": ("it is too round", "it is elongated"),
    "fullness": ("it is hollow or ragged", "it is too regular"),
    "brightness": ("it is dim", "it is too bright"),
    "contrast": ("it barely stands out", "it stands out too much"),
    "texture": ("it is featureless", "it is speckled"),
    "crowding": ("it lies alone", "it shares much of its surface with others"),
    "inner_gap": ("it is one piece", "its parts lie far apart"),
    "outer_gap": ("it seems to belong with its neighbour", "it lies apart from others"),
    "cut_z": ("it lies inside the stack", "the first or last plane cuts it"),
    "cut_xy": ("it lies inside the stack", "the side of the stack cuts it"),
}
COLUMN = {name: index for index, name in enumerate(FEATURES)}


def features(
    found: c.Candidates, size: NDArray[np.float64], background: float, contrast: float
) -> NDArray[np.float32]:
    """(n, features). `size`, `background` and `contrast` are the survey's, on the working grid."""
    sums = found.sums
    mass = sums[:, c.MASS]
    means = sums / mass[:, None]
    spread = means[:, c.PLACE_SQUARED] - means[:, c.PLACE] ** 2 + 1 / 12
    scatter = np.maximum(means[:, c.VOTE_SQUARED] - means[:, c.VOTE] ** 2, 0)
    skew = means[:, c.PLACE_YX] - found.centres[:, 1] * found.centres[:, 2]
    middle, apart = spread[:, 1:].mean(1), np.hypot((spread[:, 1] - spread[:, 2]) / 2, skew)
    section = np.sqrt(np.maximum(middle**2 - apart**2, 1e-3))
    expected = np.pi / 6 * USUAL.prod() * np.exp(means[:, c.LOG_DEPTH] + 2 * means[:, c.LOG_WIDTH])
    grey = means[:, c.GREY]
    outside = np.where(
        sums[:, c.OPEN_FACES] > 0, sums[:, c.GREY_OUTSIDE] / np.maximum(sums[:, c.OPEN_FACES], 1), grey
    )
    height = np.maximum(grey - background, 0) + 0.02 * contrast
    columns = {
        "peak": found.peak,
        "centrality": means[:, c.CENTRAL],
        "certainty": means[:, c.SURE],
        "volume": mass / (np.pi / 6 * size.prod()),
        "completeness": mass / expected,
        "scatter_z": np.sqrt(scatter[:, 0] / spread[:, 0]),
        "scatter_xy": np.sqrt(scatter[:, 1:].mean(1) / middle),
        "off_centre": np.sqrt(((means[:, c.VOTE] - found.centres) ** 2 / spread).sum(1)),
        "focus": means[:, c.CONVERGENCE] / spread.sum(1),
        "depth": np.sqrt(20 * spread[:, 0]) / size[0],
        "width": np.sqrt(20 * section / size[1:].prod()),
        "elongation": (middle + apart) / section,
        "fullness": mass / (np.pi / 6 * 20**1.5 * np.sqrt(spread[:, 0]) * section),
        "brightness": height / contrast,
        "contrast": (grey - outside) / height,
        "texture": np.sqrt(np.maximum(means[:, c.GREY_SQUARED] - grey**2, 0)) / height,
        "crowding": sums[:, c.SHARED_FACES] / sums[:, c.VOXELS] ** (2 / 3),
        "inner_gap": found.inner_gap,
        "outer_gap": found.outer_gap,
        "cut_z": sums[:, c.ON_Z_FACE] / mass ** (2 / 3),
        "cut_xy": sums[:, c.ON_SIDE] / mass ** (2 / 3),
    }
    return np.stack([columns[name] for name in FEATURES], 1).astype(np.float32)


def cut(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """How much the stack's faces cut each candidate: 0 not at all, and about 1 through its middle."""
    return np.asarray(rows[:, COLUMN["cut_z"]] + rows[:, COLUMN["cut_xy"]])
