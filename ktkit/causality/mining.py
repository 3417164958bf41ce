"""From answers to a table of tested pairs of skills, with the map marked."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from pydantic import Field
from scipy.special import expit

from ktkit.artifacts.fitted_on import latest_time, record_fit
from ktkit.artifacts.hashing import hash_table
from ktkit.artifacts.provenance import stamp
from ktkit.artifacts.schemas.graph import EVIDENCE, GRAPH, VERDICTS, GraphProvenance, GraphSummary
from ktkit.causality.evidence import weigh_pairs
from ktkit.causality.granger import PairTests, granger_tests
from ktkit.causality.graph import ENDS, check_graph, edges_of, known_edges
from ktkit.causality.map_comparison import compare_map
from ktkit.causality.order import Order, order_of_practice
from ktkit.causality.reduction import choose_edges
from ktkit.causality.signals import Signals
from ktkit.causality.verdicts import judge_map
from ktkit.data.answers import check_answers
from ktkit.data.folds import describe_fit, training_answers
from ktkit.data.vocabulary import UNKNOWN, Vocabulary
from ktkit.errors import InputError
from ktkit.runtime.run import Run
from ktkit.runtime.workers import open_workers
from ktkit.settings import Settings
from ktkit.stats.chains import Chains
from ktkit.stats.hmm import HmmFit, fit_hmm

log = logging.getLogger(__name__)

MAX_GRAPH_SKILLS = 3_000
# Half of what abilities take, since each target's own effects are fitted again for its tests.
HMM_STAGES = (12, 12, 20)


class GraphSettings(Settings):
    method: Literal["mastery", "intensity"] = "mastery"
    fdr: float = Field(0.05, gt=0, lt=1)
    min_students: int = Field(30, ge=10)


class Regressors(NamedTuple):
    tested: Signals
    held_fixed: Signals
    matrices: dict[str, np.ndarray]
    """Further columns for the graph, as sources by targets."""
    figures: dict[str, Any]


def _mastery(answers: pd.DataFrame, fit: HmmFit, settings: Any, run: Run) -> Regressors:
    """A source is tested on its past alone. A parent is held fixed with hindsight, which leaves less of it over."""
    chains, posterior = fit.chains, fit.posterior
    at_first = expit(fit.effects["start"])
    hindsight = np.roll(posterior.smoothed, -1)
    last = chains.bounds[1:] - 1
    hindsight[last] = posterior.filtered[last]
    return Regressors(Signals(chains, posterior.filtered, at_first), Signals(chains, hindsight, at_first), {}, {})


def _intensity(answers: pd.DataFrame, fit: HmmFit, settings: Any, run: Run) -> Regressors:
    from ktkit.causality.intensity import fit_intensity

    chains = fit.chains
    success, infectivity, figures = fit_intensity(answers, chains, settings, run)
    students = np.maximum(np.bincount(chains.skill), 1)
    at_first = np.bincount(chains.skill, chains.correct[chains.bounds[:-1]]) / students
    signals = Signals(chains, success, at_first)
    return Regressors(signals, signals, {"infectivity": infectivity}, figures)


def _resolve(method: str, settings: Mapping[str, Any]) -> tuple[Callable[..., Regressors], Settings]:
    if method == "mastery":
        return _mastery, Settings.resolve(settings)
    from ktkit.causality.point_process import IntensitySettings

    return _intensity, IntensitySettings.resolve(settings)


def mine_causality(
    answers: pd.DataFrame,
    *,
    graph: pd.DataFrame | None = None,
    method: str = "mastery",
    fdr: float = 0.05,
    min_students: int = 30,
    test_fold: int | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    jobs: int | None = None,
    cluster: str | None = None,
) -> pd.DataFrame:
    """One row for each ordered pair of skills that could be tested, with the edges of the map first.

    Args:
        answers: The answer table.
        graph: A map of your own to test, with `source` and `target`. Its edges get a `verdict`.
            Nothing that is mined depends on it.
        method: What stands for a source: its `mastery`, or the `intensity` of TLPKT-PINN's point process.
        fdr: The false-discovery rate of `significant` and of the verdicts.
        min_students: A pair with fewer is left untested.
        test_fold: A fold to leave out.
        settings: Those of the point process.
        seed: For the point process, and for shuffling a given map.
        device: Where the point process is trained.
        jobs: The cores that share the tests. By default, all.
        cluster: The address of a Dask scheduler, whose workers share them instead.

    Example:
        mined = ktkit.mine_causality(answers)
        mined.loc[mined["edge"], ["source", "target", "evidence"]]
    """
    options = GraphSettings.resolve({"method": method, "fdr": fdr, "min_students": min_students})
    run = Run.resolve({"seed": seed, "device": device, "jobs": jobs})
    read_regressors, method_settings = _resolve(method, settings or {})
    answers = check_answers(answers)
    training = training_answers(answers, test_fold)
    chains = Chains.of(training)
    skills = chains.vocabulary.skills
    if not 2 <= len(skills) <= MAX_GRAPH_SKILLS:
        raise InputError(
            f"A graph needs from 2 to {MAX_GRAPH_SKILLS:,} skills, and these answers have {len(skills):,}. "
            "Name the column of skills with `ktkit preprocess --skill`."
        )
    if graph is not None:
        graph = check_graph(graph)
        given = _as_matrix(graph, chains.vocabulary)
    with open_workers(run.jobs, cluster) as workers, run.limit_threads():
        fit = fit_hmm(chains, HMM_STAGES)
        regressors = read_regressors(training, fit, method_settings, run)
        tests = granger_tests(fit, regressors.tested, regressors.held_fixed, options.min_students, workers)
    order = order_of_practice(training, chains)
    mined = _tabulate(tests, order, regressors.matrices, options)
    met = np.unique(mined[list(ENDS)])
    summary: GraphSummary = {
        **describe_fit(training, test_fold),
        "skills": len(skills),
        "pairs_tested": len(mined),
        "pairs_untested": len(skills) * (len(skills) - 1) - len(mined),
        "skills_untested": sorted(set(skills).difference(skills[code - 1] for code in met)),
        "edges": int(mined["edge"].sum()),
        "edges_by_evidence": {kind: int((mined["edge"] & mined["evidence"].eq(kind)).sum()) for kind in EVIDENCE},
        "significant": int(mined["significant"].sum()),
        "order_reliability": order.reliability,
        "figures": regressors.figures,
    }
    inputs = {"data": hash_table(answers)}
    if graph is not None:
        mined = judge_map(mined, given, tests, order, options.fdr, options.min_students)
        summary["given_map"] = {
            "edges": int(given.sum()),
            "edges_unknown": len(edges_of(graph)) - int(given.sum()),
            "edges_untested": int((given & np.isnan(tests.effect)).sum()),
            "edges_against_order": int((given & order.is_clearly_first.T).sum()),
            "verdicts": {verdict: int(mined["verdict"].eq(verdict).sum()) for verdict in VERDICTS},
            "comparisons": compare_map(given, tests, order, run.seed),
        }
        inputs["graph"] = hash_table(graph)
    provenance = GraphProvenance(
        options=options.model_dump() | method_settings.model_dump() | {"test_fold": test_fold},
        seed=run.seed,
        inputs=inputs,
        summary=summary,
        fitted_on=record_fit(training),
        fitted_until=latest_time(training),
    )
    names = pd.array(skills, dtype="str")
    mined = mined.assign(**{end: names.take(mined[end].to_numpy() - 1) for end in ENDS}).filter(GRAPH.columns)
    return stamp(mined.sort_values(["edge", "score"], ascending=False, ignore_index=True), provenance)


def _as_matrix(graph: pd.DataFrame, vocabulary: Vocabulary) -> np.ndarray:
    edges, matrix = known_edges(graph, vocabulary), np.zeros((vocabulary.skill_codes,) * 2, dtype=bool)
    if edges.empty:
        raise InputError("--graph has no edge to test. Give a table with a source and a target in each row.")
    if not nx.is_directed_acyclic_graph(links := nx.from_pandas_edgelist(edges, create_using=nx.DiGraph)):
        cycle = [source for source, _ in nx.find_cycle(links)]
        path = " -> ".join(map(repr, [*cycle, cycle[0]]))
        log.warning("The graph has a cycle: %s. Its edges are tested like any others.", path)
    matrix[*(vocabulary.encode_skills(edges[end]) for end in ENDS)] = True
    return matrix


def _tabulate(tests: PairTests, order: Order, matrices: dict[str, np.ndarray], options: GraphSettings) -> pd.DataFrame:
    """The ends are still skill codes."""
    is_listed = ~np.isnan(tests.effect) | (order.both >= options.min_students)
    # Answers with no skill have a code, but are no skill.
    is_listed[UNKNOWN] = is_listed[:, UNKNOWN] = False
    source, target = pairs = np.nonzero(is_listed)
    mined = weigh_pairs(tests, order, pairs, options.fdr).assign(source=source, target=target, edge=False)
    best = mined.dropna(subset="evidence").sort_values("score", ascending=False, kind="stable")
    ends = source[best.index], target[best.index]
    mined.loc[best.index, "edge"] = choose_edges(*ends, best["evidence"].to_numpy(), len(order.share))
    return mined.assign(**{name: matrix[pairs] for name, matrix in matrices.items()})
