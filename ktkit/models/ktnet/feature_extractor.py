"""All that ktnet's networks and trees are told of a step before its answer."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Self

import numpy as np

from ktkit.data.batches import Batch, State, Windows, afresh
from ktkit.data.histories import Histories
from ktkit.data.vocabulary import Vocabulary
from ktkit.experts.base import Expert
from ktkit.models.features.columns import FeatureColumns
from ktkit.models.features.expert_adapter import ExpertAdapter
from ktkit.models.ktnet.feature_file import FeatureFile
from ktkit.models.ktnet.habits import HABITS, habit_features, start_habits
from ktkit.models.ktnet.history_features import COUNTERS, start_history
from ktkit.models.ktnet.linear_model import LINEAR, LinearModel, residual_logit
from ktkit.models.ktnet.network import KtnetSettings
from ktkit.models.ktnet.target_encoder import (
    FEATURES,
    FORMAT_1_FEATURES,
    PATTERN_ENCODING,
    TARGET_ENCODING,
    TargetEncoder,
)
from ktkit.models.rollout import scan_side_by_side
from ktkit.progress import track
from ktkit.runtime.run import Run

ADVICE = FeatureColumns(expert_residual=1)
ALL_FEATURES = FEATURES + HABITS + LINEAR
# In a larger log, the peers are a sample of the students. The networks still learn from everyone.
MOST_PEER_STEPS = 8_000_000
STEPS_AT_ONCE = 2_000_000

type Features = np.ndarray | FeatureFile


@dataclass(frozen=True)
class FeatureExtractor:
    settings: KtnetSettings
    expert_adapter: ExpertAdapter | None
    target_encoder: TargetEncoder
    linear_model: LinearModel | None
    """A model of format 1 has none, and no patterns or habits."""

    @classmethod
    def fit(
        cls,
        histories: Histories,
        expert: Expert | None,
        settings: KtnetSettings,
        vocabulary: Vocabulary,
        run: Run,
        with_irt: bool,
    ) -> tuple[Self, Features]:
        """Also gives each step's features, in which what is known of the peers leaves its student out."""
        if len(histories.row) <= MOST_PEER_STEPS:
            return cls._fit_to_all(histories, expert, settings, vocabulary, run, with_irt)
        is_peer = histories.sample_students(MOST_PEER_STEPS)
        extractor, of_peers = cls._fit_to_all(histories.select(is_peer), expert, settings, vocabulary, run, with_irt)
        shape = len(histories.row), extractor.columns.width
        return extractor, FeatureFile(shape, partial(extractor._with_others, histories, is_peer, of_peers))

    def _with_others(self, histories: Histories, is_peer: np.ndarray, of_peers: np.ndarray) -> Iterator[np.ndarray]:
        """Every step's features, a chunk at a time. A student who is not among the peers is like a new one."""
        cuts = np.searchsorted(histories.bounds, np.arange(0, len(is_peer), STEPS_AT_ONCE))
        taken = 0
        with track("Describing answers", len(is_peer)) as advance:
            for first, end in pairwise(np.unique([*cuts, len(histories.students)])):
                known = is_peer[histories.bounds[first] : histories.bounds[end]]
                features = np.empty((len(known), self.columns.width), dtype=np.float16)
                features[known] = of_peers[taken : (taken := taken + known.sum())]
                features[~known] = self.extract_all(histories.of_students(first, end).select(~known))
                yield features
                advance(len(known))

    @classmethod
    def _fit_to_all(
        cls,
        histories: Histories,
        expert: Expert | None,
        settings: KtnetSettings,
        vocabulary: Vocabulary,
        run: Run,
        with_irt: bool,
    ) -> tuple[Self, np.ndarray]:
        adapter = ExpertAdapter.fit(expert, histories, vocabulary) if expert else None
        columns = _columns(ALL_FEATURES, adapter)
        features = np.zeros((len(histories.row), columns.width), dtype=np.float16)
        encoder = TargetEncoder.fit(histories, vocabulary, features[:, columns.span(FEATURES)])
        if adapter:
            chance = adapter.advise_all(histories, mastery=False).chance
            features[:, columns["expert_residual"]] = residual_logit(chance, features, columns)
        _ablate(features, columns, settings)
        if settings.use_record:
            _fill_in_all_habits(features, histories, columns)
        # `irt` and likeness would bring back what an ablation takes away.
        is_whole = settings.use_peers and settings.use_record
        linear_model = LinearModel.fit(histories, features, columns, vocabulary, run, with_irt and is_whole, is_whole)
        return cls(settings, adapter, encoder, linear_model), features

    @cached_property
    def columns(self) -> FeatureColumns:
        return _columns(ALL_FEATURES if self.linear_model else FORMAT_1_FEATURES, self.expert_adapter)

    def rests_on_regression(self, network: int) -> bool:
        """In a small log every network does. In a large one every second does, as the two kinds err differently."""
        return self.linear_model is not None and (self.linear_model.irt is not None or network % 2 == 1)

    def for_network(self, features: np.ndarray, on_regression: bool) -> tuple[np.ndarray, np.ndarray]:
        """The features that a network sees, and the log-odds that it corrects.

        One that does not rest on the regression learns more for itself, from the peers' success.
        """
        if on_regression:
            return features, features[..., self.columns["linear_logit"]]
        return features * self._seen_without_regression, features[..., self.columns["usual_logit"]]

    @cached_property
    def _seen_without_regression(self) -> np.ndarray:
        is_seen = np.ones(self.columns.width, dtype=np.float32)
        for name in self.columns.widths.keys() & {*PATTERN_ENCODING.widths, "linear_logit"}:
            is_seen[self.columns[name]] = 0
        return is_seen

    @property
    def _has_habits(self) -> bool:
        return self.linear_model is not None and self.settings.use_record

    def start(self, students: int) -> State:
        return (
            start_history(students, with_patterns=bool(self.linear_model))
            | (self.expert_adapter.expert.start(students) if self.expert_adapter else {})
            | (start_habits(students) if self._has_habits else {})
            | (self.linear_model.start(students) if self.linear_model else {})
        )

    def extract(self, batch: Batch, state: State) -> tuple[np.ndarray, State]:
        encoded, after = self.target_encoder.encode(batch, state)
        columns, first = self.columns, ADVICE.width * bool(self.expert_adapter)
        features = np.zeros((*batch.item.shape, columns.width), dtype=np.float32)
        features[..., first : first + encoded.shape[-1]] = encoded
        if self.expert_adapter:
            advice, advised = self.expert_adapter.advise(batch, state)
            features[..., columns["expert_residual"]] = residual_logit(advice.chance, features, columns)
            after |= advised
        _ablate(features, columns, self.settings)
        if self._has_habits:
            features[..., columns.span(HABITS)], followed = _habits(features, batch, columns, state)
            after |= followed
        return features, after | (self.linear_model.fill_in(features, batch, state) if self.linear_model else {})

    def extract_all(self, histories: Histories) -> np.ndarray:
        features = np.empty((len(histories.row), self.columns.width), dtype=np.float16)

        def extract(windows: Windows, state: State) -> tuple[None, State]:
            some, state = self.extract(windows.batch(), state)
            features[windows.steps[windows.real]] = some[windows.real]
            return None, state

        scan_side_by_side(histories, extract, afresh(self.start))
        return features

    def state_dict(self) -> dict[str, np.ndarray]:
        parts = self.target_encoder, self.expert_adapter, self.linear_model
        return {name: array for part in parts if part for name, array in part.state_dict().items()}

    @classmethod
    def from_state_dict(
        cls, arrays: dict[str, np.ndarray], settings: KtnetSettings, vocabulary: Vocabulary, run: Run
    ) -> Self:
        """Takes its own out of `arrays`."""
        adapter = ExpertAdapter.from_state_dict(arrays, vocabulary) if "expert" in arrays else None
        linear_model = None
        if "linear.weights" in arrays:
            linear_model = LinearModel.from_state_dict(arrays, _columns(ALL_FEATURES, adapter), vocabulary, run)
        return cls(settings, adapter, TargetEncoder.from_state_dict(arrays), linear_model)


def _columns(others: FeatureColumns, adapter: ExpertAdapter | None) -> FeatureColumns:
    return ADVICE + others if adapter else others


def _habits(features: np.ndarray, batch: Batch, columns: FeatureColumns, state: State) -> tuple[np.ndarray, State]:
    return habit_features(batch, features[..., columns["usual_logit"]], features[..., columns["usual_duration"]], state)


def _fill_in_all_habits(features: np.ndarray, histories: Histories, columns: FeatureColumns) -> None:
    def follow(windows: Windows, state: State) -> tuple[None, State]:
        habits, state = _habits(features[windows.steps], windows.batch(), columns, state)
        features[windows.steps[windows.real], columns.span(HABITS)] = habits[windows.real]
        return None, state

    scan_side_by_side(histories, follow, afresh(start_habits))


def _ablate(features: np.ndarray, columns: FeatureColumns, settings: KtnetSettings) -> None:
    """Blank those that the settings take away. Without peers, the usual log-odds are the skills'."""
    blanked = [
        *(() if settings.use_peers else (TARGET_ENCODING + PATTERN_ENCODING).widths),
        *(() if settings.use_record else COUNTERS.widths),
    ]
    for name in columns.widths.keys() & blanked:
        features[..., columns[name]] = 0
    if not settings.use_peers:
        features[..., columns["usual_logit"]] = features[..., columns["skill_logit"]]
