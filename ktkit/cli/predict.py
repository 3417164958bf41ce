from contextlib import ExitStack
from typing import Annotated, Any

import typer

from ktkit.cli.mastery_summary import say_verdicts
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
    TopSkills,
    check_state_options,
    output_option,
)
from ktkit.cli.terminal import open_terminal
from ktkit.errors import UsageError
from ktkit.serving.defaults import MASTERED_AT, TOP_SKILLS
from ktkit.wording import count

DEFAULT_OUTPUT = "predictions.parquet"
COUNTS = {
    "unseen_item_answers": "answers on an item that training did not see",
    "unseen_skill_answers": "answers with a skill that training did not see",
    "repeated_rows": "rows that the state had taken in already, which count once",
}


def predict(
    model: Annotated[str, typer.Option(metavar="FILE", help="A model from train.")],
    data: DataOrState = None,
    output: Annotated[str | None, output_option(DEFAULT_OUTPUT)] = None,
    mastery: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also write each student's mastery of each skill here.")
    ] = None,
    guidance: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also write what each student should work on here.")
    ] = None,
    graph: Annotated[str | None, typer.Option(metavar="FILE", help="The prerequisites that guidance follows.")] = None,
    mastered_at: MasteredAt = None,
    at: Annotated[
        str | None, typer.Option(metavar="DATE", help="Give mastery and guidance at this date, after forgetting.")
    ] = None,
    own_mastery: Annotated[
        bool, typer.Option("--own-mastery", help="Give the model's own reading of mastery, not the estimator's.")
    ] = False,
    top_skills: TopSkills = TOP_SKILLS,
    state: State = None,
    overlaps: Overlaps = None,
    expert: AnswerExpert = None,
    code: Code = None,
    device: Device = "auto",
    jobs: Jobs = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Predict every answer from the ones before it.

    To ask about a next item, add a row with a blank outcome. Without DATA, mastery and guidance are read from --state.
    """
    from ktkit.artifacts.provenance import summary_of
    from ktkit.artifacts.tables import write_table
    from ktkit.causality.graph import read_graph
    from ktkit.experts.reading import read_expert
    from ktkit.ingest.preprocessing import read_answers
    from ktkit.pipeline import prediction
    from ktkit.pipeline.mastery import predict_with_mastery
    from ktkit.pipeline.trained_model import load_model
    from ktkit.serving.guidance import check_limits, guide
    from ktkit.serving.tracer import Tracer

    with open_terminal(as_json, quiet) as terminal, ExitStack() as saving:
        check_state_options(state, overlaps)
        if not guidance and (graph or top_skills != TOP_SKILLS):
            raise UsageError("--graph and --top-skills shape the guidance. Add --guidance FILE.")
        if not (mastery or guidance) and (mastered_at is not None or at is not None or own_mastery):
            raise UsageError("--mastered-at, --at and --own-mastery need --mastery FILE or --guidance FILE.")
        options: dict[str, Any] = {"at": at, "own_mastery": own_mastery}
        mastered_at = MASTERED_AT if mastered_at is None else mastered_at
        check_limits(mastered_at, top_skills)
        inputs, asked = [data, model, expert, graph], list(filter(None, (mastery, guidance)))
        if data is not None:
            output = terminal.plan("predictions", DEFAULT_OUTPUT, output, inputs, [mastery, guidance], state=state)
        elif state and asked and output is None:
            terminal.plan("mastery", asked[0], asked[0], [*inputs, state], asked[1:])
        else:
            raise UsageError("Give the answers as DATA. Without them, only --mastery and --guidance of a --state work.")
        prerequisites = read_graph(graph) if graph else None
        trained = load_model(model, code=code, device=device, jobs=jobs)
        answers = None if data is None else read_answers(data, trained.provenance, compact=not expert)
        answers = read_expert(expert).attach(answers) if expert and answers is not None else answers
        if answers is None:
            predictions, mastered = None, Tracer.load(str(state), trained).mastery(mastered_at=mastered_at, **options)
        elif state:
            tracer = saving.enter_context(Tracer.open(state, trained))
            predictions = tracer.feed(answers, overlaps=overlaps)
            mastered = tracer.mastery(mastered_at=mastered_at, **options) if mastery or guidance else None
        elif mastery or guidance:
            predictions, mastered = predict_with_mastery(answers, trained, mastered_at=mastered_at, **options)
        else:
            predictions, mastered = prediction.predict(answers, trained), None
        advice = guide(mastered, prerequisites, mastered_at=mastered_at, top_skills=top_skills) if guidance else None
        for table, path in ((predictions, output), (mastered, mastery), (advice, guidance)):
            if path:
                write_table(table, path)
        # The state is saved last, so that a run that fails can be run again.
        saving.close()
        summary = {} if predictions is None else summary_of(predictions)
        if summary:
            terminal.say(f"Predicted {count(summary['answers'], 'answer')} of {count(summary['students'], 'student')}.")
        terminal.say_counts(summary, COUNTS)
        if mastered is not None:
            summary["mastery"] = summary_of(mastered)
            say_verdicts(terminal, summary["mastery"])
        if advice is not None:
            summary["guidance"] = found = summary_of(advice)
            terminal.say(
                f"Students with a skill to work on: {found['students_advised']:,} of {found['students']:,}. "
                f"Guidance follows {count(found['edges'], 'prerequisite edge')}."
            )
        terminal.finish(summary)
