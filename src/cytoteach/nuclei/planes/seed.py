"""The rules that every lesson starts from. Boosting adds its own to them."""

from cytoteach.boosting import Rule, Tree
from cytoteach.nuclei.planes.features import N_FEATURES, Feature

# A component starts out good, and loses so much for each of these: (feature, threshold, loss).
_IF_BELOW = (
    (Feature.AREA, 0.12, 1.0),
    (Feature.ELLIPSE_FILL, 0.9, 0.7),
    (Feature.ELLIPSE_FILL, 0.8, 1.5),
    (Feature.BRIGHTNESS, 0.35, 0.7),
    (Feature.BRIGHTNESS, 0.2, 1.5),
    (Feature.EDGE_LEVEL_IN_DEPTH, 0.4, 0.6),
    (Feature.EDGE_LEVEL_IN_DEPTH, 0.3, 1.0),
    (Feature.EDGE_LEVEL_IN_DEPTH, 0.2, 1.0),
    (Feature.CONTRAST, 0.3, 0.7),
    (Feature.CONTRAST, 0.15, 1.0),
    (Feature.STEEPNESS_ON_BRANCH, 0.8, 0.7),
    (Feature.FOCUS, 0.55, 1.0),
)
_IF_ABOVE = (
    (Feature.AREA, 1.7, 0.7),
    (Feature.AREA, 3.0, 1.0),
    (Feature.ELONGATION, 1.8, 0.5),
    (Feature.ELONGATION, 3.0, 1.0),
    (Feature.SECOND_PART, 0.15, 1.0),
    (Feature.SECOND_PEAK, 0.15, 1.0),
)
SEED = Tree(
    n_features=N_FEATURES,
    root=1.25,
    rules=(
        *(Rule(parent=0, feature=on, threshold=at, below=-loss, above=0) for on, at, loss in _IF_BELOW),
        *(Rule(parent=0, feature=on, threshold=at, below=0, above=-loss) for on, at, loss in _IF_ABOVE),
    ),
)
