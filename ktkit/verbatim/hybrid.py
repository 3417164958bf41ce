"""The default scorer: n-grams and a tuned encoder each read the text, and an ordinal head joins them with the rubric.

The head learns only from scores of texts that the readers had not seen, which is what calibrates it.
"""

from collections.abc import Sequence

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ktkit.nn.devices import seeded, threads
from ktkit.nn.training_loop import MIN_UPDATES_PER_EPOCH, TrainingSettings
from ktkit.nn.weights import load_weights, weights_of
from ktkit.verbatim.base import Arrays, ScoringTask, TextSystem, nest, unnest
from ktkit.verbatim.ngrams import NGrams
from ktkit.verbatim.ordinal import OrdinalHead
from ktkit.verbatim.texts import Labelled
from ktkit.verbatim.tuned import TunedEncoder

FOLDS, FINAL_EPOCHS = 5, 2


class HybridSettings(TrainingSettings):
    """How the encoder is tuned."""

    epochs: int = Field(3, ge=1)
    batch_size: int = Field(16, ge=1)
    learning_rate: float = Field(1.5e-4, gt=0)
    averaging: float = Field(0.7, ge=0)
    budget: float = Field(4e5, ge=0)
    """Further folds are held out only while the encoder passes over no more than this many tokens."""


class Hybrid(TextSystem[HybridSettings]):
    settings_type = HybridSettings
    tunes_encoder = True

    def __init__(self, task: ScoringTask, settings: HybridSettings) -> None:
        super().__init__(task, settings)
        self.ngrams, self.tuned = NGrams(task.language), self._untuned(0)
        ideas = len(task.rubric.key_ideas) if task.rubric else 0
        with seeded(task.run.seed, task.device):
            self.head = OrdinalHead(1 + bool(task.encoder), 1 + ideas + bool(ideas), len(task.levels))

    def fit(self, labelled: Labelled) -> None:
        targets = (labelled.level - labelled.level.mean()) / labelled.level.std()
        texts, folds = labelled.texts.tolist(), labelled.folds(FOLDS, self.task.run.seed)
        held_out = [self.ngrams.fit(texts, targets, folds)]
        if self.task.encoder:
            scores = self._tune(self.task.encoder.tokens(texts), targets, folds)
            # In folds that the encoder had no time for, its score is predicted from the n-grams'. A head that
            # learned from the other folds alone would see too few texts of the rare levels.
            known, line = ~np.isnan(scores), np.column_stack([held_out[0], np.ones(len(scores))])
            held_out.append(np.where(known, scores, line @ np.linalg.lstsq(line[known], scores[known])[0]))
        self.held_out = np.column_stack(held_out)
        self.fit_head(labelled, self.held_out)

    def fit_head(self, labelled: Labelled, held_out: np.ndarray) -> None:
        inputs, level = self._inputs(labelled.texts.tolist(), held_out), labelled.level
        with threads(1):
            self.head.fit(inputs, level)
        expected = self.head(*inputs).detach().numpy() @ np.arange(len(self.task.levels))
        self.stretch = np.array([expected.mean(), np.clip(level.std() / max(expected.std(), 1e-6), 1, 1.5)])

    def probabilities(self, texts: Sequence[str]) -> np.ndarray:
        scores = [self.ngrams.scores(texts)]
        if self.task.encoder and self.tuned:
            scores.append(self.tuned.scores(self.task.encoder.tokens(texts), self.task.run.jobs))
        with threads(1):
            return self.head(*self._inputs(texts, np.column_stack(scores))).detach().numpy()

    def choose(self, probabilities: np.ndarray) -> np.ndarray:
        """Expected levels crowd the middle. Spread as widely as the labels, they agree best with raters."""
        (mean, factor), top = self.stretch, probabilities.shape[1] - 1
        return (mean + factor * (probabilities @ np.arange(top + 1) - mean)).round().clip(0, top).astype(int)

    def state_dict(self) -> Arrays:
        arrays = (
            nest("ngrams", self.ngrams.state_dict()) | nest("head", weights_of(self.head)) | {"stretch": self.stretch}
        )
        return arrays | nest("encoder", self.tuned.to_arrays() if self.tuned else {})

    def load_state_dict(self, arrays: Arrays) -> None:
        self.stretch = arrays["stretch"]
        self.ngrams.load_state_dict(unnest("ngrams", arrays))
        load_weights(self.head, unnest("head", arrays))
        if self.tuned:
            self.tuned.load_arrays(unnest("encoder", arrays))

    def _untuned(self, number: int) -> TunedEncoder | None:
        with seeded(self.task.run.seed + number, self.task.device):
            return TunedEncoder(self.task.encoder, self.task.device) if self.task.encoder else None

    def _tune(self, tokens: list[list[int]], targets: np.ndarray, folds: list[np.ndarray]) -> np.ndarray:
        settings, run, held_out = self.settings, self.task.run, np.full(len(tokens), np.nan)
        batch = min(settings.batch_size, len(tokens))
        epoch_cost = np.mean(list(map(len, tokens))) * max(len(tokens), MIN_UPDATES_PER_EPOCH * batch)
        affordable = int((settings.budget / epoch_cost - FINAL_EPOCHS) / settings.epochs)
        with seeded(run.seed, self.task.device):
            for number, fold in enumerate(folds[: max(affordable, 1)]):
                self.tuned = tuned = self._untuned(number)
                assert tuned
                others = [tokens[row] for row in np.flatnonzero(~fold)]
                tuned.tune(others, targets[~fold], settings, run.seed + number, run.jobs)
                held_out[fold] = tuned.scores([tokens[row] for row in np.flatnonzero(fold)], run.jobs)
            assert tuned
            final = settings.model_copy(update={"epochs": FINAL_EPOCHS})
            tuned.tune(tokens, targets, final, run.seed + FOLDS, run.jobs)
        # Rounded now as its file will round it.
        tuned.load_arrays(tuned.to_arrays())
        return held_out

    def _inputs(self, texts: Sequence[str], scores: np.ndarray) -> list[Tensor]:
        measures, levels = np.log1p(list(map(len, texts)))[:, None], np.zeros((len(texts), 0))
        if self.task.expert:
            levels, ideas = self.task.expert.opinion(texts)
            measures = np.column_stack([measures, ideas, ideas.sum(axis=1)]) if ideas.size else measures
        return [torch.as_tensor(part, dtype=torch.float64) for part in (scores, measures, levels)]
