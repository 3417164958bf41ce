from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ktkit.cli.options import (
    Cluster,
    Data,
    Device,
    Jobs,
    Json,
    Quiet,
    Seed,
    Set,
    TestFold,
    output_option,
    read_settings,
)
from ktkit.cli.terminal import Terminal, open_terminal

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_OUTPUT = "graph.parquet"
SHOWN_EDGES, SHOWN_CANDIDATES, SHOWN_SKILLS = 15, 5, 5
EVIDENCE_IN_WORDS = {
    "order": "from order alone (students come to the target from the source)",
    "outcomes": "from outcomes alone (those who have mastered the source learn the target faster)",
    "both": "from both order and outcomes",
}
SHOWN_COLUMNS = ["source", "target", "evidence", "order", "strength", "q_value", "students"]
VERDICTS_IN_WORDS = {
    "supported": "supported (those who have mastered the source learn the target faster)",
    "contradicted": "contradicted (in this log, mastering the source does little or nothing for learning the target)",
    "undecided": "undecided (too few students to tell)",
}
COMPARISONS_IN_WORDS = {
    "order_against_shuffled": "Do students follow your map more than a shuffled one?",
    "outcomes_against_shuffled": "Do outcomes back it more than a shuffled one?",
    "outcomes_against_order_matched": "And more than other pairs that are taken in the same order?",
}
SIGNIFICANCE = 0.05


def mine_causality(
    data: Data,
    output: Annotated[str | None, output_option(DEFAULT_OUTPUT)] = None,
    export: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Also write the graph here. Repeatable.")
    ] = None,
    graph: Annotated[
        str | None, typer.Option(metavar="FILE", help="A map of your own to test, with source and target.")
    ] = None,
    method: Annotated[str, typer.Option(metavar="mastery|intensity", help="What stands for a skill.")] = "mastery",
    fdr: Annotated[float, typer.Option(metavar="X", help="The false-discovery rate to aim at.")] = 0.05,
    min_students: Annotated[int, typer.Option(metavar="N", help="Leave pairs with fewer students untested.")] = 30,
    test_fold: TestFold = None,
    assignments: Set = None,
    seed: Seed = 0,
    device: Device = "auto",
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Map which skills come before which, and test which speed up the learning of which.

    An output's ending chooses its format: .parquet, .csv, .npz, .graphml or .dot.
    """
    from ktkit.artifacts.provenance import summary_of
    from ktkit.artifacts.tables import records
    from ktkit.causality import mining
    from ktkit.causality.graph import read_graph, write_graph
    from ktkit.ingest.preprocessing import read_answers

    with open_terminal(as_json, quiet) as terminal:
        terminal.plan("graph", DEFAULT_OUTPUT, output, [data, graph], export or [])
        mined = mining.mine_causality(
            read_answers(data),
            graph=read_graph(graph) if graph else None,
            method=method,
            fdr=fdr,
            min_students=min_students,
            test_fold=test_fold,
            settings=read_settings(assignments),
            seed=seed,
            device=device,
            jobs=jobs,
            cluster=cluster,
        )
        for path in terminal.outputs:
            write_graph(mined, path)

        summary = summary_of(mined)
        terminal.say_fit(summary)
        _say_counts(terminal, summary, fdr, min_students)
        strongest = mined.head(min(summary["edges"], SHOWN_EDGES) or SHOWN_CANDIDATES)
        if graph:
            _say_verdicts(terminal, mined, summary["given_map"])
            _say_comparisons(terminal, summary["given_map"]["comparisons"])
        elif len(strongest):
            terminal.say("The strongest edges:" if summary["edges"] else "The strongest pairs, which may be chance:")
            terminal.show(strongest[SHOWN_COLUMNS].fillna({"evidence": "none"}))
        terminal.finish(summary | {"strongest": records(strongest)})


def _say_counts(terminal: Terminal, summary: Mapping[str, Any], fdr: float, min_students: int) -> None:
    kinds = summary["edges_by_evidence"]
    terminal.say(f"Pairs of skills tested: {summary['pairs_tested']:,}. Edges on the mined map: {summary['edges']:,}.")
    terminal.say_counts(kinds, EVIDENCE_IN_WORDS)
    if kinds["order"]:
        terminal.say("Order shows how the course is taken, not that the source is needed.")
    terminal.say(f"Pairs that pass the outcomes' test at a false-discovery rate of {fdr}: {summary['significant']:,}.")
    if summary["pairs_untested"]:
        terminal.say(
            f"Pairs untested: {summary['pairs_untested']:,}. Fewer than {min_students} students met one skill and "
            "later the other."
        )
    if untested := summary["skills_untested"]:
        more = f" and {len(untested) - SHOWN_SKILLS:,} more" if len(untested) > SHOWN_SKILLS else ""
        terminal.say(f"Skills in no tested pair: {', '.join(untested[:SHOWN_SKILLS])}{more}.")


def _say_verdicts(terminal: Terminal, mined: pd.DataFrame, given: Mapping[str, Any]) -> None:
    terminal.say(f"Edges on your map: {given['edges']:,}. By outcomes alone they are:")
    terminal.say_counts(given["verdicts"], VERDICTS_IN_WORDS)
    if given["verdicts"]["contradicted"] and not given["verdicts"]["supported"]:
        terminal.say("With no edge supported, the test may be blind on this log. Take a contradiction as a hint only.")
    if len(needed := mined["students_needed"].dropna()):
        terminal.say(
            f"To decide half of the undecided, about {float(f'{needed.median():.2g}'):,.0f} more students would have "
            "to practise each one's source and then its target."
        )
    if against := given["edges_against_order"]:
        terminal.say(f"Edges whose target most students meet before the source: {against:,}.")
    if len(rows := mined[mined["verdict"] == "contradicted"]):
        terminal.say("Contradicted most clearly:")
        upper_bounds = rows["strength"] + 2 * rows["standard_error"]
        rows = rows.loc[upper_bounds.nsmallest(SHOWN_CANDIDATES).index]
        terminal.show(rows[["source", "target", "strength", "standard_error", "students"]])
    if len(rows := mined[mined["verdict"] == "suggested"]):
        terminal.say(f"Suggested (mined edges for which your map has no path): {len(rows):,}. The strongest:")
        terminal.show(rows[SHOWN_COLUMNS].head(SHOWN_CANDIDATES))


def _say_comparisons(terminal: Terminal, comparisons: Mapping[str, Mapping[str, float]]) -> None:
    for name, found in comparisons.items():
        sentence = f"{COMPARISONS_IN_WORDS[name]} {'Yes' if found['p_value'] <= SIGNIFICANCE else 'Not clearly'}"
        measure = "order" if name.startswith("order") else "z"
        terminal.say(
            f"{sentence}: mean {measure} {found['map']:.2f} against {found['control']:.2f}, p = {found['p_value']:.2g}."
        )
    if len(comparisons) < len(COMPARISONS_IN_WORDS):
        terminal.say("Too few pairs could be tested to compare the map as a whole in every way.")
