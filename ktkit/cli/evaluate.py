from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ktkit.cli.option_groups import CrossValidationFlags, with_option_groups
from ktkit.cli.options import Code, Data, Json, Overlaps, Quiet, Tune, output_option
from ktkit.cli.terminal import Terminal, open_terminal
from ktkit.cli.tuning_summary import describe_tuning
from ktkit.errors import UsageError
from ktkit.models.registry import DEFAULT_MODEL, is_model_name, model_type
from ktkit.wording import count

if TYPE_CHECKING:
    from ktkit.evaluation.entries import ModelSpec
    from ktkit.evaluation.scoring import Evaluation

DEFAULT_OUTPUT = "scores.parquet"


@with_option_groups
def evaluate(
    data: Data,
    models: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="FILE|NAME", help="A trained model, or one to cross-validate. Repeatable."),
    ] = None,
    predictions: Annotated[
        list[str] | None, typer.Option(metavar="NAME=FILE", help="Another tool's predictions. Repeatable.")
    ] = None,
    output: Annotated[str | None, output_option(DEFAULT_OUTPUT)] = None,
    comparison: Annotated[str | None, typer.Option(metavar="FILE", help="Also write the means over folds.")] = None,
    slices: Annotated[str | None, typer.Option(metavar="FILE", help="Also write scores by slice and skill.")] = None,
    test_after: Annotated[
        str | None, typer.Option(metavar="DATE", help="Fit on answers before this date, and score the rest.")
    ] = None,
    tune: Tune = 0,
    against: Annotated[
        str | None, typer.Option(metavar="NAME", help="Give differences from this model, corrected for their number.")
    ] = None,
    by: Annotated[str | None, typer.Option(metavar="COL", help="Also score each group of this kept column.")] = None,
    state: Annotated[
        str | None, typer.Option(metavar="FILE", help="Go on from a model's saved state, which is not changed.")
    ] = None,
    overlaps: Overlaps = None,
    mastery: Annotated[bool, typer.Option(help="Also score mastery against later first attempts.")] = True,
    code: Code = None,
    *,
    flags: CrossValidationFlags,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Compare models on answers that they were not fitted on.

    An output named .md or .tex gets the comparison as Markdown or LaTeX.
    """
    from ktkit.artifacts.provenance import summary_of
    from ktkit.artifacts.tables import records, write_table
    from ktkit.evaluation import scoring
    from ktkit.evaluation.rendering import MARKUPS, write_markup
    from ktkit.ingest.external_predictions import read_predictions
    from ktkit.ingest.parse_spec import shared_origin
    from ktkit.ingest.preprocessing import read_answers
    from ktkit.pipeline.trained_model import TrainedModel

    with open_terminal(as_json, quiet) as terminal:
        outside = dict(_split(text) for text in predictions or [])
        if len(outside) < len(predictions or []):
            raise UsageError("Two --predictions have one name. Give each its own.")
        models = models or ([] if outside else [DEFAULT_MODEL])
        inputs = [data, state, *flags.inputs, *models, *outside.values()]
        output = terminal.plan(
            "scores", DEFAULT_OUTPUT, output, inputs, [comparison, slices], markup=[output, comparison]
        )
        specs = _load(models, code, flags.device, flags.jobs)
        origins = [spec.provenance for spec in specs.values() if isinstance(spec, TrainedModel)]
        result = scoring.evaluate(
            read_answers(data, shared_origin(origins)),
            specs,
            predictions={name: read_predictions(path) for name, path in outside.items()},
            test_after=test_after,
            with_mastery=mastery,
            against=against,
            by=by,
            state=state,
            overlaps=overlaps,
            **flags.for_library(output) | {"tune": tune},
        )
        for table, path in zip(result, (output, comparison, slices), strict=True):
            if path and Path(path).suffix.lower() in MARKUPS:
                write_markup(result.comparison, path)
            elif path:
                write_table(table, path)
        summary = summary_of(result.scores)
        _describe(terminal, result, summary)
        terminal.finish(summary | {"scores": records(result.scores)})


def _split(assignment: str) -> tuple[str, str]:
    name, _, path = assignment.partition("=")
    if not (name and path):
        raise UsageError(f"--predictions {assignment} needs both parts of NAME=FILE.")
    return name, path


def _load(models: list[str], code: str | None, device: str, jobs: int | None) -> dict[str, ModelSpec]:
    """A file is called by the name of its model or, where two would share one, by its path."""
    from ktkit.evaluation.entries import name_of
    from ktkit.pipeline.trained_model import load_model

    loaded: dict[str, ModelSpec] = {}
    for text in models:
        if Path(text).suffix == ".py" or not (Path(text).suffix or Path(text).exists() or text == "-"):
            model_type(text)  # says how models are named, if this one is misspelt or lacks its class
        loaded[text] = text if is_model_name(text) else load_model(text, code=code, device=device, jobs=jobs)
    by_name = {name_of(model): model for model in loaded.values()}
    return by_name if len(by_name) == len(loaded) else loaded


def _describe(terminal: Terminal, result: Evaluation, summary: dict[str, Any]) -> None:
    import pandas as pd

    from ktkit.artifacts.provenance import provenance_of
    from ktkit.evaluation.rendering import as_text, groups_as_text

    options = origin.options if (origin := provenance_of(result.scores)) else {}
    ahead = f", each {options['horizon']} ahead" if "horizon" in options else ""
    seeds = f" and allow for {options['repeats']} seeds" if "seeds" in result.scores else ""
    terminal.say(
        f"Scored {count(summary['answers'], 'answer')}{ahead}. "
        f"Intervals resample students{seeds}; ± is the spread of folds."
    )
    terminal.say_counts(
        summary, {"left_out_as_fitted": "answers left out, as a model or its inputs were fitted on them"}
    )
    terminal.show(as_text(result.comparison))
    for tuning in sorted(summary.get("tuning", []), key=lambda own: (own["model"], own["fold"])):
        terminal.say(f"{tuning['model']}, fold {tuning['fold']}: {describe_tuning(tuning)}")
    kinds = result.slices[result.slices["skill"].isna()]
    if "by" in options:
        terminal.say(f"By {options['by']}, with 95% intervals:")
        terminal.show(groups_as_text(kinds[kinds["group"].notna()]))
        kinds = kinds[kinds["group"].isna()]
    terminal.say("AUC by slice:")
    table = kinds.pivot(index="slice", columns="model", values="auc").reindex(columns=result.comparison["model"])
    table.insert(0, "answers", kinds.groupby("slice")["answers"].max(), allow_duplicates=True)
    terminal.show(table.loc[kinds["slice"].unique()].reset_index(allow_duplicates=True))
    if summary.get("mastery"):
        terminal.say("Mastery against later first attempts. The evidence is the earlier first attempts on the skill:")
        terminal.show(pd.DataFrame(summary["mastery"]))
