import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ktkit.cli.options import Config, Device, Jobs, Json, Quiet, Seed, Set, output_option, read_settings
from ktkit.cli.terminal import Terminal, open_terminal
from ktkit.errors import UsageError
from ktkit.verbatim.registry import SYSTEMS
from ktkit.wording import count

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_OUTPUT, DEFAULT_SHEET = "levels.parquet", "to-mark.csv"
DESCRIBED = ("levels", "language", "encoder", "entailment")


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def score_verbatim(
    texts: Annotated[str, typer.Argument(metavar="TEXTS", help="A table of texts, or a folder of recordings.")],
    output: Annotated[str | None, output_option(DEFAULT_OUTPUT)] = None,
    train: Annotated[str | None, _option("FILE", "Labelled texts to learn from.")] = None,
    rubric: Annotated[str | None, _option("FILE.toml", "The levels, and the key ideas of a good answer.")] = None,
    model: Annotated[str | None, _option("FILE|NAME", f"A saved scorer, or: {', '.join(SYSTEMS)}.")] = None,
    save: Annotated[str | None, _option("FILE", "Keep the scorer here.")] = None,
    choose: Annotated[int | None, _option("N", f"Pick texts to mark by hand, and write {DEFAULT_SHEET}.")] = None,
    cross_validate: Annotated[bool, typer.Option("--cross-validate", help="Test on the labels, fold by fold.")] = False,
    folds: Annotated[int, _option("N", "How many folds.")] = 5,
    language: Annotated[str | None, _option("CODE", "Such as en or fr. Default: the rubric's, or the texts'.")] = None,
    levels: Annotated[str | None, _option("A,B,...", "The levels, lowest first, if there is no rubric.")] = None,
    text: Annotated[str, _option("COL", "The column of texts.")] = "text",
    level: Annotated[str | None, _option("COL", "The column of labels. Default: level.")] = None,
    question: Annotated[str | None, _option("COL", "The column of questions' ids. Default: question.")] = None,
    prompt: Annotated[str | None, _option("COL", "The column of questions' wordings. Default: prompt.")] = None,
    reference: Annotated[str | None, _option("COL", "The column of right answers. Default: reference.")] = None,
    second_level: Annotated[str | None, _option("COL", "The column of a second rater's labels.")] = None,
    group: Annotated[str | None, _option("COL", "Participants or questions, each kept in one fold.")] = None,
    by: Annotated[str | None, _option("COL", "Measure agreement for each group in this column too.")] = None,
    audio: Annotated[str | None, _option("COL", "The column of recordings' paths, in place of texts.")] = None,
    encoder: Annotated[str | None, _option("NAME", "A Hugging Face model or a folder, or '' for none.")] = None,
    entailment: Annotated[str | None, _option("NAME", "The model that finds ideas, named likewise.")] = None,
    whisper: Annotated[str, _option("NAME", "The model that transcribes.")] = "openai/whisper-small",
    review_below: Annotated[float, _option("X", "Mark texts with less confidence for review.")] = 0.6,
    config: Config = None,
    assignments: Set = None,
    seed: Seed = 0,
    device: Device = "auto",
    jobs: Jobs = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Score free-text answers from a rubric, reference answers or labelled texts."""
    from ktkit.artifacts.provenance import provenance_of
    from ktkit.artifacts.tables import write_table
    from ktkit.verbatim.agreement import measure_agreement
    from ktkit.verbatim.choosing import choose_texts
    from ktkit.verbatim.cross_validation import cross_validate_texts
    from ktkit.verbatim.rubric import read_rubric
    from ktkit.verbatim.scorer import check_free_columns, load_scorer, train_scorer
    from ktkit.verbatim.speech import read_spoken
    from ktkit.verbatim.texts import Answers, Columns, column_of, has_column

    # Or the library behind Word Mover's Distance imports torch, which the paper's expert has no use for.
    os.environ.setdefault("POT_BACKEND_DISABLE_PYTORCH", "1")
    with open_terminal(as_json, quiet) as terminal:
        saved = model if model and model not in SYSTEMS and (Path(model).suffix or Path(model).exists()) else None
        if saved and (train or rubric or levels or language or cross_validate or assignments or config):
            raise UsageError("A saved scorer is used as it is. Leave out the options that make one, or --model.")
        if choose is not None and (train or model or save or cross_validate or by or second_level):
            raise UsageError("--choose only writes a sheet. Fill that in, and score with --train in another run.")
        inputs = [texts, None if train == texts else train, rubric, saved, config]
        output = terminal.plan("levels", DEFAULT_OUTPUT if choose is None else DEFAULT_SHEET, output, inputs, [save])
        run: dict[str, Any] = {"device": device, "jobs": jobs}
        scorer = load_scorer(saved, encoder=encoder, entailment=entailment, **run) if saved else None
        levels_of = read_rubric(rubric) if rubric else None
        language = scorer.design.language if scorer else language or (levels_of.language if levels_of else None)
        labels = level or "level"

        def read(path: str) -> pd.DataFrame:
            return read_spoken(path, text, audio, [labels], language=language, model=whisper, **run)

        table = read(texts)
        columns: dict[str, Any] = {"text": text, "question": question, "prompt": prompt, "reference": reference}
        options: dict[str, Any] = {
            **run,
            **columns,
            "rubric": levels_of,
            "model": model,
            "levels": levels.split(",") if levels else None,
            "language": language,
            "encoder": encoder,
            "entailment": entailment,
            "settings": read_settings(assignments, config),
            "level": labels if level is None else level,
            "seed": seed,
        }
        # These fail now, rather than after the training.
        answers = Answers.read(table, Columns(**columns))
        check_free_columns(table)
        if choose is not None:
            sheet = choose_texts(table, choose, **options)
            write_table(sheet, output)
            chosen = int((column_of(sheet, labels, "--level").text() == "").sum())
            terminal.say(f"Chose {chosen:,} of {len(table):,} texts. Fill in '{labels}', then give --train {output}")
            return terminal.finish({"texts": len(table), "chosen": chosen})

        learns_from_texts = train == texts or (cross_validate and not train)
        labelled = table if learns_from_texts else read(train) if train else None
        rated = labelled if cross_validate else table
        assert rated is not None
        # Labels that are named must be there, if not to learn from then to agree with.
        needs_labels = (level and not train) or second_level or by
        for option, name in {"--level": needs_labels and labels, "--second-level": second_level, "--by": by}.items():
            if name:
                column_of(rated, name, option)

        if cross_validate:
            scored = judged = cross_validate_texts(
                rated, group=group, folds=folds, review_below=review_below, **options
            )
        if save or not (cross_validate and learns_from_texts):
            scorer = scorer or train_scorer(labelled, texts=table, group=group, **options)
            if save:
                scorer.save(save)
            if not (cross_validate and learns_from_texts):
                marks = labels if level != "" and has_column(table, labels) else ""
                scored = scorer.score(table, level=marks, review_below=review_below, **columns)
            if not cross_validate:
                judged = scored[~scorer.has_learned(answers)]
        write_table(scored, output)

        provenance = provenance_of(scored)
        assert provenance
        design, summary = provenance.options, dict(provenance.summary)
        summary["learned_from"] = 0 if cross_validate else len(scored) - len(judged)
        summary["marked_by_a_person"] = int((scored["marked_by"] == "person").sum())
        if level != "" and has_column(rated, labels):
            together = group if group and has_column(rated, group) else None
            found = measure_agreement(judged, design["levels"], labels, second_level, by=by, group=together)
            summary |= {"agreement": found}
        summary |= {"scorer": design["model"]} | {key: design.get(key, "") for key in DESCRIBED}
        _describe(terminal, summary, scored["review_reason"])
        terminal.finish(summary)


def _describe(terminal: Terminal, summary: dict[str, Any], reasons: pd.Series) -> None:
    texts = count(summary["texts"], "text")
    terminal.say(f"Scored {texts} with {summary['scorer']}, in the language '{summary['language']}'.")
    terminal.say(f"Levels: {', '.join(summary['levels'])}.")
    entailment = f" Entailment: {summary['entailment']}." if summary["entailment"] else ""
    terminal.say(f"Encoder: {summary['encoder'] or 'none'}.{entailment}")
    counts = {
        "to_review": "texts that a person should read",
        "empty": "empty texts, which get no level",
        "marked_by_a_person": "texts whose final_level is a person's mark",
        "learned_from": "texts that the scorer learned from, which no agreement counts",
    }
    terminal.say_counts(summary, counts)
    if len(often := reasons[reasons != ""].str.split("; ").explode().value_counts()):
        terminal.say(f"Reasons for review: {', '.join(f'{reason} ({times:,})' for reason, times in often.items())}.")
    if summary.get("agreement"):
        _describe_agreement(terminal, summary["agreement"])


def _describe_agreement(terminal: Terminal, found: dict[str, Any]) -> None:
    import pandas as pd

    from ktkit.verbatim.agreement import FEWEST_TO_RESAMPLE

    def cell(value: float | None) -> str:
        return "undefined" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.3f}"

    model, second, rows = found["model"], found.get("second_rater"), []
    if model["texts"] < FEWEST_TO_RESAMPLE:
        same, texts = round(model["accuracy"] * model["texts"]), count(model["texts"], "text")
        terminal.say(f"The scorer gave the person's mark to {same} of {texts}: too few to judge it by.")
        return
    for name in (name for name in model if name not in ("by_level", "confusion")):
        interval = " to ".join(map(cell, found["intervals"].get(name) or ()))
        rows.append({"against the labels": name, "model": cell(model[name]), "95% interval": interval})
        if second:
            rows[-1]["second rater"] = cell(second[name]) if name in second else ""
    terminal.show(pd.DataFrame(rows))
    by_level = pd.DataFrame(model["by_level"]).fillna(float("nan"))
    terminal.show(by_level.join(pd.DataFrame(model["confusion"], columns="as " + by_level["level"])))
    if "by" in found:
        terminal.show(pd.DataFrame(found["by"]).fillna(float("nan")))
    terminal.say(f"Calibration error: {found['calibration_error']:.3f}. If the least confident texts are reviewed:")
    terminal.show(pd.DataFrame(found["review"]))
