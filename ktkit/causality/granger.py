"""Granger tests of learning: does what is known of A so far predict how fast B is learned next?

Each test allows A to go with *being* good at B, from the start or throughout, as far as the log shows that skills do.
Only a change in the chance of *becoming* good at it counts. Parents found for B are then held fixed, which removes
skills that matter only through them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ktkit.causality.controls import Controls
from ktkit.causality.pooling import WIDE_PRECISION, Derivatives, pooled_precision
from ktkit.causality.signals import Signals
from ktkit.causality.target import Target, TargetFit
from ktkit.data.vocabulary import NO_SKILL
from ktkit.progress import track
from ktkit.runtime.cores import map_in_threads
from ktkit.runtime.workers import Workers
from ktkit.stats.chains import Chains
from ktkit.stats.hmm import HmmFit

INTERCEPT_PRECISION, CONTROL_PRECISION = 0.5, 4.0
# A lower bar lets chance sources in, and their refitted tests are then too bold.
ENTRY_Z, MAX_PARENTS = 3.0, 5
MAX_SHARED_ANSWERS = 0.5
TASKS_PER_WORKER = 2
# With fewer entries for each skill, the time goes to Python itself, and threads would only wait for each other.
ENTRIES_FOR_THREADS = 2000


class PairTests(NamedTuple):
    """Matrices of sources by targets, in skill codes. NaN where a pair is untested."""

    effect: np.ndarray
    """How far a unit of the source's signal raises the log-odds of learning the target."""
    error: np.ndarray
    students: np.ndarray
    """Students who met the source, and went on to answer on the target twice or more."""


class _TargetTests(NamedTuple):
    skill: int
    students: np.ndarray
    testable: np.ndarray
    derivatives: Derivatives
    """Those of the testable sources."""


def granger_tests(fit: HmmFit, signals: Signals, held_fixed: Signals, min_students: int, workers: Workers) -> PairTests:
    """Sources are tested on `signals`. Once found, a parent enters the target's model as `held_fixed`."""
    distinct = _distinct_sources(fit.chains)
    skills = np.flatnonzero(np.bincount(fit.chains.skill, np.diff(fit.chains.bounds) > 1) >= min_students)
    tester = _Tester(fit, Controls(fit, signals), signals, held_fixed, distinct, min_students)
    targets: list[_TargetTests] = []
    with track("Testing pairs of skills", len(skills)) as advance:
        for some in _share_out(tester, skills, workers):
            targets += some
            advance(len(some))

    tests = PairTests(np.full(distinct.shape, np.nan), np.full(distinct.shape, np.nan), np.zeros(distinct.shape, int))
    if targets:
        # Sums must not depend on which worker finished first.
        targets.sort(key=lambda target: target.skill)
        parts = zip(*(target.derivatives for target in targets), strict=True)
        precision = pooled_precision(Derivatives(*map(np.concatenate, parts)))
        for skill, students, testable, derivatives in targets:
            tests.effect[testable, skill], tests.error[testable, skill] = derivatives.learning(precision)
            tests.students[:, skill] = students
    return tests


def _share_out(tester: _Tester, skills: np.ndarray, workers: Workers) -> Iterator[list[_TargetTests]]:
    if workers.client:
        # Each task takes a copy of the fit along, so they are few.
        tasks = min(TASKS_PER_WORKER * workers.count(), len(skills))
        return (some for _, some in workers.map(tester.test_all, [skills[n::tasks] for n in range(tasks)]))
    is_small = len(tester.fit.chains.step) < ENTRIES_FOR_THREADS * len(skills)
    return map_in_threads(tester.test_all, skills[:, None], 1 if is_small else workers.jobs)


def _distinct_sources(chains: Chains) -> np.ndarray:
    """False where most of a source's answers are also the target's, so that it only echoes the target."""
    histories = chains.histories
    skill_set, column = np.nonzero(histories.skill_sets != NO_SKILL)
    shape = len(histories.skill_sets), chains.vocabulary.skill_codes
    tags = csr_array((np.ones(len(column)), (skill_set, histories.skill_sets[skill_set, column])), shape)
    shared = (tags.T * np.bincount(histories.skill_set, minlength=shape[0]) @ tags).toarray()
    distinct = shared <= MAX_SHARED_ANSWERS * shared.diagonal()[:, None]
    distinct[0] = False  # answers with no skill
    return distinct


@dataclass(frozen=True)
class _Tester:
    fit: HmmFit
    controls: Controls
    signals: Signals
    held_fixed: Signals
    distinct: np.ndarray
    min_students: int

    def test_all(self, skills: np.ndarray) -> list[_TargetTests]:
        return [self._test(skill) for skill in skills]

    def _test(self, skill: int) -> _TargetTests:
        target = Target(self.fit, skill)
        target.add([np.ones(len(target.steps))], INTERCEPT_PRECISION)
        controls = self.controls.of(target)
        target.add(list(controls.values()), CONTROL_PRECISION)
        fitted = target.fit()
        parents: dict[int, slice] = {}
        while True:
            derivatives, students = _score_tests(target, fitted, self.signals)
            testable = self.distinct[:, skill] & (students >= self.min_students)
            effect, error = derivatives.learning(WIDE_PRECISION)
            z = np.where(testable, effect / error, 0)
            z[list(parents)] = 0
            if z.max() < ENTRY_Z or len(parents) == MAX_PARENTS:
                break
            best = int(z.argmax())
            parents[best] = target.add([self.held_fixed.before(best, target.steps, target.students)], WIDE_PRECISION)
            fitted = target.fit(fitted)

        if parents:
            derivatives = self._where_ready(target, fitted, list(parents), controls["other skills"])
        # A parent gets the derivatives from which one Newton step leads to its fitted effects.
        covariance = np.linalg.inv(fitted.information)
        for parent, own in parents.items():
            information = np.linalg.inv(covariance[own, own])
            derivatives.score[parent] = information @ fitted.coefficients[own]
            derivatives.information[parent] = information - WIDE_PRECISION * np.eye(3)
        return _TargetTests(skill, students, testable, Derivatives(*(part[testable] for part in derivatives)))

    def _where_ready(self, target: Target, fitted: TargetFit, parents: list[int], elsewhere: np.ndarray) -> Derivatives:
        """A further prerequisite can show only where those that were found are mastered, so it is sought there."""
        held = self.held_fixed
        chances = [held.at_first[parent] + held.before(parent, target.steps, target.students) for parent in parents]
        ready = np.prod(chances, axis=0)
        # Parents that are still unknown make mastery of anything look helpful there, so that is held fixed.
        target.add([ready, ready * elsewhere], WIDE_PRECISION)
        fitted = target.fit(fitted)
        weighted = replace(fitted, entry_scores=fitted.entry_scores * ready[:, None])
        return _score_tests(target, weighted, self.signals)[0]


def _score_tests(target: Target, fitted: TargetFit, signals: Signals) -> tuple[Derivatives, np.ndarray]:
    """For every source at once, net of all that the target's model could explain instead; and its students."""
    codes = signals.chains.vocabulary.skill_codes
    score, information, overlap, students = signals.project(target.chains, fitted.entry_scores, fitted.scores.T)
    explained = np.linalg.solve(fitted.information, overlap.reshape(codes * 3, -1).T).T.reshape(overlap.shape)
    return Derivatives(score - explained @ fitted.gradient, information - overlap @ explained.mT), students
