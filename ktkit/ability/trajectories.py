"""Groups of students whose difficulty-adjusted learning curves have the same shape."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from ktkit.errors import InputError
from ktkit.progress import track
from ktkit.stats.hmm import HmmFit

POINTS = 8
MIN_ANSWERS = 10
# The prior spread of a curve's change between two points, in log-odds. It bridges points with no answers.
STEP_SPREAD = 0.5
NEWTON_STEPS = 6
# The groups' shapes are settled on this many students, and the rest join the nearest.
SAMPLE = 600
# With freer warping a slow rise matches a fast one, which is the very difference that is wanted.
WARPING = {"global_constraint": "sakoe_chiba", "sakoe_chiba_radius": 1}
FLAT, EARLY, LATE = 0.05, 0.7, 0.3


class Curves(NamedTuple):
    log_odds: np.ndarray
    """Of success on an item of middling difficulty, for each student at each point."""
    reach: np.ndarray
    """Whether a student has enough answers, at enough points, for a shape."""
    axis: str
    starts: list[float]
    """Where on the axis each point begins."""


class Trajectories(NamedTuple):
    group: np.ndarray
    """From 1, the group that gains most, upwards. 0 for a student with no curve."""
    summary: dict[str, Any]


def learning_curves(fit: HmmFit) -> Curves:
    chains, effects = fit.chains, fit.effects
    student, students = chains.per_entry(chains.student), len(chains.histories.students)
    axis, practice = "answers on a skill", np.arange(len(student)) - chains.per_entry(chains.bounds[:-1])
    if np.median(practice) < 2:  # skills are hardly ever repeated
        axis, practice = "answers in all", chains.step - chains.histories.bounds[student]
    starts = np.unique(np.quantile(practice, np.arange(POINTS) / POINTS, method="lower"))
    points = len(starts)
    cell = student * points + np.searchsorted(starts, practice, side="right") - 1

    def totals(values: np.ndarray) -> np.ndarray:
        return np.bincount(cell, chains.share * values, students * points).reshape(students, points)

    easiness = effects["item"][chains.item] + chains.per_entry(effects["level"][chains.skill])
    easiness -= np.median(easiness)
    steps = np.diff(np.eye(points), axis=0)
    prior = steps.T @ steps / STEP_SPREAD**2 + 0.1 / points**2
    curves = np.zeros((students, points))
    for _ in range(NEWTON_STEPS):
        success = expit(curves.ravel()[cell] + easiness)
        curvature = totals(success * (1 - success))[..., None] * np.eye(points) + prior
        gradient = totals(chains.correct - success) - curves @ prior
        curves += np.linalg.solve(curvature, gradient[..., None])[..., 0].clip(-1.5, 1.5)
    reach = (chains.histories.lengths >= MIN_ANSWERS) & ((totals(np.ones(1)) > 0).sum(axis=1) >= 2)
    return Curves(curves, reach, axis, (starts + 1).tolist())


def group_trajectories(fit: HmmFit, groups: int, seed: int) -> Trajectories:
    curves = learning_curves(fit)
    log_odds = curves.log_odds[curves.reach]
    # Without its mean, a curve says how a student changes and not how able they are.
    shapes = (log_odds - log_odds.mean(axis=1, keepdims=True))[..., None]
    if (distinct := len(np.unique(shapes.round(6), axis=0))) < groups:
        raise InputError(
            f"There are too few distinct learning curves ({distinct}), which take {MIN_ANSWERS} answers each. "
            f"Lower --trajectories {groups}, or leave it out."
        )
    labels = _cluster(shapes, groups, seed)
    means = {label: expit(log_odds[labels == label]).mean(axis=0) for label in np.unique(labels)}
    group, described = np.zeros(len(curves.reach), dtype=int), []
    for number, label in enumerate(sorted(means, key=lambda label: means[label][0] - means[label][-1]), start=1):
        group[np.flatnonzero(curves.reach)[labels == label]] = number
        curve = means[label].tolist()
        described.append(
            {
                "trajectory": number,
                "students": int((labels == label).sum()),
                "first": curve[0],
                "last": curve[-1],
                "shape": _describe(curve),
                "curve": curve,
            }
        )
    summary = {"curve_axis": curves.axis, "curve_points": curves.starts, "trajectories": described}
    return Trajectories(group, summary | {"ungrouped_students": int((~curves.reach).sum())})


def _cluster(shapes: np.ndarray, groups: int, seed: int) -> np.ndarray:
    with track("Grouping learning curves", 2) as advance, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "h5py not installed")
        from sklearn.cluster import KMeans
        from tslearn.clustering import TimeSeriesKMeans

        # Plain k-means is nearly free, and from its best start one short run under DTW is enough.
        start = KMeans(groups, n_init=10, random_state=seed % 2**32).fit(shapes[..., 0]).cluster_centers_
        clusters = TimeSeriesKMeans(
            groups, max_iter=10, max_iter_barycenter=5, metric="dtw", metric_params=WARPING, init=start[..., None]
        )
        clusters.fit(np.random.default_rng(seed).permutation(shapes)[:SAMPLE])
        advance(1)
        return clusters.predict(shapes)


def _describe(curve: list[float]) -> str:
    gain, by_halfway = curve[-1] - curve[0], curve[(len(curve) - 1) // 2] - curve[0]
    if abs(gain) < FLAT:
        swing = max((value - curve[0] for value in curve), key=abs)
        return (
            "stays level" if abs(swing) < 2 * FLAT else "rises, then falls back" if swing > 0 else "dips, then recovers"
        )
    pace = "early, then levels off" if by_halfway / gain > EARLY else "late" if by_halfway / gain < LATE else "steadily"
    return f"{'rises' if gain > 0 else 'falls'} {pace}"
