from contextlib import ExitStack
from typing import Annotated

import typer

from ktkit.cli.options import (
    AnswerExpert,
    Code,
    DataOrState,
    Device,
    Jobs,
    Json,
    MasteredAt,
    Overlaps,
    Quiet,
    State,
    check_state_options,
    output_option,
)
from ktkit.cli.terminal import open_terminal
from ktkit.errors import UsageError
from ktkit.serving.defaults import MASTERED_AT, TARGET, TOP_ITEMS
from ktkit.wording import count

DEFAULT_OUTPUT = "next.parquet"
PURPOSES = {
    "practise": "to practise",
    "prerequisite": "on a prerequisite of a weak skill",
    "check": "to settle an unsure skill",
    "start": "to start a new skill",
    "review": "for review",
}


def recommend(
    model: Annotated[str, typer.Option(metavar="FILE", help="A model from train.")],
    data: DataOrState = None,
    output: Annotated[str | None, output_option(DEFAULT_OUTPUT)] = None,
    graph: Annotated[str | None, typer.Option(metavar="FILE", help="The prerequisites to follow.")] = None,
    items: Annotated[
        str | None, typer.Option(metavar="FILE", help="Choose only from these items. New ones need their skills.")
    ] = None,
    top_items: Annotated[int, typer.Option(metavar="N", help="The most items for each student.")] = TOP_ITEMS,
    target: Annotated[float, typer.Option(metavar="X", help="The chance of success to aim at.")] = TARGET,
    mastered_at: MasteredAt = None,
    at: Annotated[str | None, typer.Option(metavar="DATE", help="Advise for this date, after forgetting.")] = None,
    state: State = None,
    overlaps: Overlaps = None,
    expert: AnswerExpert = None,
    code: Code = None,
    device: Device = "auto",
    jobs: Jobs = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Choose each student's next items, and say why.

    To add a student who has answered nothing, give them a row with any item and a blank outcome.
    """
    from ktkit.artifacts.provenance import summary_of
    from ktkit.artifacts.tables import write_table
    from ktkit.causality.graph import read_graph
    from ktkit.experts.reading import read_expert
    from ktkit.ingest.preprocessing import read_answers
    from ktkit.pipeline.trained_model import load_model
    from ktkit.serving.recommending.recommender import Recommender
    from ktkit.serving.tracer import Tracer

    with open_terminal(as_json, quiet) as terminal, ExitStack() as saving:
        check_state_options(state, overlaps)
        if data is None and state is None:
            raise UsageError("Give the students' answers as DATA, or their saved --state.")
        inputs = [data, model, expert, graph, items, None if data else state]
        output = terminal.plan("next", DEFAULT_OUTPUT, output, inputs, state=state if data else None)
        trained = load_model(model, code=code, device=device, jobs=jobs)
        recommender = Recommender(
            trained,
            graph=read_graph(graph) if graph else None,
            items=items,
            target=target,
            top_items=top_items,
            mastered_at=MASTERED_AT if mastered_at is None else mastered_at,
        )
        if data is None:
            table = Tracer.load(str(state), trained).recommend(None, recommender, at=at)
        else:
            answers = read_answers(data, trained.provenance)
            answers = read_expert(expert).attach(answers) if expert else answers
            if state:
                tracer = saving.enter_context(Tracer.open(state, trained))
                tracer.feed(answers, overlaps=overlaps)
                table = tracer.recommend({*tracer.records, *answers["student"].unique()}, recommender, at=at)
            else:
                table = recommender.for_answers(answers, at=at)
        write_table(table, output)
        # The state is saved last, so that a run that fails can be run again.
        saving.close()

        summary = summary_of(table)
        terminal.say(
            f"Chose {count(len(table), 'item')} for {count(summary['students_advised'], 'student')}, from a pool of "
            f"{summary['items']:,}" + (f", {summary['new_items']:,} of them new." if summary["new_items"] else ".")
        )
        terminal.say_counts(summary["purposes"], PURPOSES)
        if without := summary["students"] - summary["students_advised"]:
            terminal.say(f"Students with no item: {without:,}. All in the pool is mastered, held back or just seen.")
        if graph:
            terminal.say(f"They follow {count(summary['edges'], 'prerequisite edge')}.")
        elif recommender.skills:
            terminal.say("No skill waits for another. For that, give a --graph, such as one from mine-causality.")
        terminal.finish(summary)
