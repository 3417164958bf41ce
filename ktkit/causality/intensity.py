"""Fitting the point process, and reading from it the regressors of the Granger tests."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from ktkit.causality.point_process import IntensitySettings, PointProcess
from ktkit.data.batches import PADDING, Windows, shuffled_windows
from ktkit.data.folds import split_validation
from ktkit.data.histories import Histories
from ktkit.data.vocabulary import NO_SKILL
from ktkit.nn.devices import choose_device, seeded, threads
from ktkit.nn.training_loop import fit_network
from ktkit.progress import track
from ktkit.runtime.run import Run
from ktkit.stats.chains import Chains


class IntensityFit(NamedTuple):
    success: np.ndarray
    """For each entry: its skill's right intensity over its right and wrong ones, just after it.

    The schedule drives both intensities alike, so it cancels.
    """
    infectivity: np.ndarray
    """The mean attention that one skill's types (column) pay to another's events (row); 1 is average."""
    figures: dict[str, Any]


def fit_intensity(answers: pd.DataFrame, chains: Chains, settings: IntensitySettings, run: Run) -> IntensityFit:
    device = choose_device(run.device)
    parts = split_validation(answers.drop(columns="group", errors="ignore"), settings.validation_share, run.seed)
    training, validation = (Histories.of(part, chains.vocabulary) for part in parts)

    def fixed_windows(histories: Histories) -> list[Windows]:
        return shuffled_windows(histories, settings.window, settings.batch_size, np.random.default_rng(run.seed))

    with seeded(run.seed, device), threads(1):
        process = PointProcess(chains.vocabulary.skill_codes, settings).to(device)

        def loss(windows: Windows) -> torch.Tensor:
            return process(windows.batch()).loss()

        def validation_loss() -> float:
            return sum(loss(windows).item() for windows in fixed_windows(validation)) / len(validation.row)

        shuffle = partial(shuffled_windows, training, settings.window, settings.batch_size)
        figures = fit_network(process, loss, validation_loss, shuffle, settings, run.seed, "Point process")
        with torch.no_grad():
            return IntensityFit(*_read(process, chains, fixed_windows(chains.histories)), figures)


def _read(process: PointProcess, chains: Chains, batches: list[Windows]) -> tuple[np.ndarray, np.ndarray]:
    histories, codes = chains.histories, chains.vocabulary.skill_codes
    success = np.zeros((len(histories.row), histories.skill_sets.shape[1]))
    attention, events = torch.zeros(codes, codes), torch.zeros(codes)
    with track("Reading intensities", len(batches)) as advance:
        for windows in batches:
            result, real = process(windows.batch()), windows.steps != PADDING
            wrong, after = result.types // 2 * 2, result.log_intensity[:, 1:]
            contrast = after.gather(-1, wrong + 1) - after.gather(-1, wrong)
            success[windows.steps[real], : wrong.shape[-1]] = contrast.sigmoid().cpu().numpy()[real]

            counted = (result.shares > 0).cpu()
            paid = result.attention.cpu() * counted.any(dim=-1, keepdim=True)
            paid *= torch.as_tensor(windows.lengths)[:, None, None] / paid.sum(dim=1, keepdim=True)  # Eq. 5
            skill = wrong.cpu()[counted] // 2
            attention.index_add_(
                0, skill, paid.unflatten(-1, (codes, 2)).mean(dim=-1)[counted.nonzero(as_tuple=True)[:2]]
            )
            events += torch.bincount(skill, minlength=codes)
            advance(1)
    skills = histories.skill_sets[histories.skill_set[chains.step]]
    column = ((skills == chains.per_entry(chains.skill)[:, None]) & (skills != NO_SKILL)).argmax(axis=1)
    return success[chains.step, column], (attention / events.clamp(min=1)[:, None]).double().numpy()
