"""Models side by side, overall and by slice, and the effects of a model's parts."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from ktkit.artifacts.provenance import KNOWN_ORIGIN, UNKNOWN_ORIGIN
from ktkit.artifacts.schemas.registry import SCHEMAS
from ktkit.artifacts.schemas.scores import HELPS, HURTS, METRIC_TITLES
from ktkit.evaluation.ablation import in_words
from ktkit.evaluation.rendering import as_text, groups_as_text, settings_as_text
from ktkit.ingest.typed_tables import typed
from ktkit.report.context import ReportContext
from ktkit.report.drawing import BLUE, GREEN, MUTED, ORANGE, label, new_rows
from ktkit.report.elements import Plot, Section, Table
from ktkit.report.inputs import Artifact
from ktkit.wording import count

MOST_DRAWN_ROWS = 60


def comparison_sections(context: ReportContext) -> Iterator[Section]:
    for run in _runs(context.of("comparison", "scores", "slices")):
        section = Section("Model comparison", run)
        folds = next((artifact.table for artifact in run if artifact.kind == "scores"), None)
        if (comparison := _find(run, "comparison")) is not None:
            against = run[0].options.get("against") or _reference(comparison)
            _add_intervals(section, _labelled(comparison, run, context), against and context.shown([against])[0])
        elif folds is not None:
            _add_folds(section, _labelled(folds, run, context))
        slices = [artifact.table for artifact in run if artifact.kind == "slices"]
        if slices and context.is_anonymous:
            section.lead = "Slices are left out, as they may be named after students. "
        else:
            section.tables += [table for rows in slices for table in _slices(rows, run[0].options.get("by"))]
        if tuning := run[0].summary.get("tuning"):
            section.tables.append(_tuning(tuning))
        if run[0].provenance is None:
            section.cautions = ["This table cannot say whether its answers were held out from the models' fits."]
        elif answers := run[0].summary.get("answers"):
            section.lead += " ".join([f"Scored on {count(answers, 'held-out answer')}.", *_protocol(run[0].options)])
            if doubtful := run[0].provenance.unknown:
                section.cautions = [f"That cannot be checked for {', '.join(doubtful)}: {UNKNOWN_ORIGIN}."]
        yield section


def effect_sections(context: ReportContext) -> Iterator[Section]:
    for run in _runs(context.of("effects", "scores")):
        if (effects := _find(run, "effects")) is not None:
            for model, rows in effects.groupby("model", sort=False):
                yield _effects(model, rows, run)


def q_matrix_sections(context: ReportContext) -> Iterator[Section]:
    for compared in context.of("q-matrices"):
        titles = {
            "q_matrix": "Q-matrix",
            "skills": "Skills",
            "log_loss": "Log loss",
            "rmse": "RMSE",
            "behind": "Behind the best",
            "behind_low": "At least",
            "behind_high": "At most",
            "verdict": "Verdict",
        }
        table = (
            compared.table[list(titles)].astype({"skills": "Int64"}).dropna(axis=1, how="all").rename(columns=titles)
        )
        table["Q-matrix"] = context.shown(table["Q-matrix"])
        lead = "How well each way of giving skills to questions predicts held-out students. Lower is better. "
        lead += "How far its log loss is behind the best has a 95% interval."
        yield Section("Q-matrices", [compared], lead, tables=[Table("Best first", table, digits=4)])


def _runs(artifacts: list[Artifact]) -> list[list[Artifact]]:
    """The files of one evaluation make one section."""
    runs: dict[object, list[Artifact]] = {}
    for artifact in artifacts:
        origin = artifact.provenance
        key = origin.model_dump_json(include={"options", "seed", "inputs"}) if origin else artifact
        runs.setdefault(key, []).append(artifact)
    return list(runs.values())


def _find(run: list[Artifact], kind: str) -> pd.DataFrame | None:
    """A table of this kind, or the records of one that a file of scores carries."""
    for artifact in run:
        if artifact.kind == kind:
            return artifact.table
        if records := artifact.summary.get(kind):
            return typed(pd.DataFrame(records), SCHEMAS[kind], artifact.name).reindex(
                columns=list(SCHEMAS[kind].columns)
            )
    return None


def _labelled(table: pd.DataFrame, run: list[Artifact], context: ReportContext) -> pd.DataFrame:
    """Anyone can type "known" in a CSV, so only a file with provenance is believed."""
    origins = table["provenance"].astype(object).fillna(KNOWN_ORIGIN) if run[0].provenance else UNKNOWN_ORIGIN
    return table.assign(model=context.shown(table["model"]), provenance=origins)


def _names(table: pd.DataFrame) -> list[str]:
    pairs = zip(table["model"], table["provenance"], strict=True)
    return [model if origin == KNOWN_ORIGIN else f"{label(model, 26)} ({origin})" for model, origin in pairs]


def _protocol(options: Mapping[str, Any]) -> Iterator[str]:
    """What sets these scores apart from those of a plain cross-validation."""
    if after := options.get("test_after"):
        yield f"The models were fitted on the answers before {after}."
    if (horizon := options.get("horizon", 1)) > 1:
        yield f"Each was predicted {horizon} answers ahead, without the outcomes between."
    if trials := options.get("tune"):
        yield f"A tuned model has the best of {count(trials, 'setting')}, tried on each fold's training students."
    if (seeds := options.get("repeats", 1)) > 1:
        yield f"Each fit was repeated with {seeds} seeds, which the intervals allow for."


def _draw_estimates(axes: Axes, rows: pd.DataFrame, key: str, colours: list[str], sign: str = "") -> None:
    places = range(len(rows))
    axes.hlines(places, rows[f"{key}_low"], rows[f"{key}_high"], colours, linewidth=2.2)
    axes.scatter(rows[key], places, 36, colours, zorder=3)
    values = axes.secondary_yaxis("right")
    values.set_yticks(places, ["undefined" if pd.isna(value) else f"{value:{sign}.4f}" for value in rows[key]])
    values.tick_params(length=0)
    values.spines["right"].set_visible(False)


def _add_intervals(section: Section, comparison: pd.DataFrame, against: str | None) -> None:
    table = comparison.sort_values("auc", ascending=False, kind="stable", ignore_index=True)
    drawn = table.head(MOST_DRAWN_ROWS)
    figure, axes = new_rows(_names(drawn))
    _draw_estimates(axes, drawn, "auc", [BLUE] * len(drawn))
    axes.set_xlabel("AUC, with its 95% interval")
    table["folds"] = ["\N{EN DASH}" if pd.isna(folds) else int(folds) for folds in table["folds"]]
    text = as_text(table.fillna({"trials": 0}), against)
    caption = "Each model's mean AUC over folds, where 0.5 is chance, with a 95% interval from resampling students."
    # Differences are from one model of the whole run, whose row a user may have removed.
    if against or table["difference"].iloc[0] == 0:
        caption += " Two models can differ though their intervals overlap: the table's paired difference decides."
        if against:
            caption += " Its intervals and p-values are corrected for the number of models."
    else:
        text = text.drop(columns="From the best")
    section.plots.append(Plot("comparison", figure, caption))
    spread = " (± is their standard deviation)" if table["auc_sd"].notna().any() else ""
    section.tables.append(Table(f"Means over folds{spread}", text))


def _reference(comparison: pd.DataFrame) -> str | None:
    """A CSV has lost `--against`, but that alone gives p-values, and its model differs from itself by nothing."""
    same = comparison.loc[comparison["difference"].eq(0) & comparison["p_value"].isna(), "model"]
    return same.iloc[0] if len(same) and comparison["p_value"].notna().any() else None


def _add_folds(section: Section, scores: pd.DataFrame) -> None:
    measures = {key: (key, "mean") for key in METRIC_TITLES}
    means = scores.groupby("model", sort=False).agg(
        Folds=("fold", "size"), provenance=("provenance", "first"), trials=("trials", "max"), **measures
    )
    means = means.sort_values("auc", ascending=False, kind="stable").reset_index()
    drawn = means.head(MOST_DRAWN_ROWS)
    figure, axes = new_rows(_names(drawn))
    folds = scores.merge(drawn["model"].reset_index())
    axes.scatter(folds["auc"], folds["index"], 90, MUTED, marker="|", linewidths=1)
    _draw_estimates(axes, drawn.assign(auc_low=drawn["auc"], auc_high=drawn["auc"]), "auc", [BLUE] * len(drawn))
    axes.set_xlabel("AUC of each fold, and their mean")
    caption = (
        "A stroke is the AUC of one fold, where 0.5 is chance, and the dot is their mean. These scores hold no "
        "intervals: those are in the table of `ktkit evaluate --comparison`."
    )
    section.plots.append(Plot("comparison", figure, caption))
    names = [name + " (tuned)" * (trials > 0) for name, trials in zip(_names(means), means["trials"], strict=True)]
    table = means.assign(model=names).drop(columns=["provenance", "trials"]).dropna(axis=1, how="all")
    section.tables.append(Table("Means over folds", table.rename(columns=METRIC_TITLES | {"model": "Model"}), digits=4))


def _slices(slices: pd.DataFrame, by: str | None) -> Iterator[Table]:
    if (in_group := slices["group"].notna()).any():
        groups = groups_as_text(slices[in_group].astype({"students": "Int64", "answers": "Int64"}))
        yield Table(f"By {by or 'group'}, with 95% intervals", groups, digits=4)
    if (slices := slices[~in_group]).empty:
        return
    names = slices["skill"].astype(object).fillna(slices["slice"]).rename("Slice or skill")
    table = slices.groupby([slices["skill"].notna(), names, "model"], sort=False)["auc"].first().unstack(sort=False)
    yield Table("AUC by slice and skill", table.droplevel(0).reset_index(allow_duplicates=True), folded=True)


def _tuning(searches: list[dict[str, Any]]) -> Table:
    def row(search: dict[str, Any]) -> dict[str, Any]:
        return {
            "Model": search["model"],
            "Fold": search["fold"],
            "Chosen": settings_as_text(search["chosen"]) if search["best_trial"] else "the defaults",
            "Validation log loss": search["trials"][search["best_trial"]]["log_loss"],
            "That of the defaults": search["trials"][0]["log_loss"],
        }

    table = pd.DataFrame(map(row, searches)).sort_values(["Model", "Fold"])
    return Table("The settings that tuning chose", table, folded=True, digits=4)


def _effects(model: str, effects: pd.DataFrame, run: list[Artifact]) -> Section:
    effects = effects.sort_values("effect", ascending=False, kind="stable")
    drawn = effects.head(MOST_DRAWN_ROWS)
    figure, axes = new_rows(drawn["part"].tolist())
    axes.axvline(0, color=MUTED, linewidth=1)
    colours = [{HELPS: GREEN, HURTS: ORANGE}.get(verdict, MUTED) for verdict in drawn["verdict"]]
    _draw_estimates(axes, drawn, "effect", colours, "+")
    doubt = "" if (origin := run[0].provenance) and not origin.unknown else f"\n({UNKNOWN_ORIGIN})"
    axes.set(xlabel=f"AUC that the part adds{doubt}", title=label(model, 30))
    caption = (
        "What each part adds to the AUC, with a 95% interval. A part helps (green) or hurts (orange) only if its "
        "whole interval lies on one side of zero."
    )
    table = pd.DataFrame({"Verdict": map(in_words, effects.itertuples()), "Variant's AUC": effects["auc"].to_numpy()})
    lead = f"Each variant of {model} lacks the part that its row names, and is scored on the same answers."
    section = Section("Ablation", run, lead, plots=[Plot("ablation", figure, caption)])
    section.tables = [Table("Effects", table, digits=4)]
    if len(run[0].options.get("test_folds", [])) == 1:
        section.cautions = ["These intervals rest on one fold, so they leave out the luck of training."]
    return section
