"""Every model on every log. Finished folds are kept, and each run adds its rows to those of earlier runs."""

import argparse
import logging
from pathlib import Path
from typing import Any

import pandas as pd

import ktkit
from ktkit.models.registry import MODELS, model_type
from recipes.benchmarks.datasets import data_folder

LOGS = ["assist2017", "assist2017-timed", "assist2009", "assist2015", "statics2011", "algebra2005-part", "logic-muse"]
FOLDS = 5
COLUMNS = ["log", "model", "fold", "auc", "log_loss", "train_seconds"]


def read(log: str) -> pd.DataFrame:
    if log == "simulated":
        return ktkit.simulate(students=120, skills=8, runs=8).answers
    time_is = "shown" if log.endswith("timed") else "answered"
    return ktkit.preprocess(data_folder() / "logs" / f"{log}.csv.gz", time_is=time_is)


def record(scores: pd.DataFrame, out: Path) -> None:
    """Add to scores.csv, and from that write the mean of all folds, and the first fold alone."""
    if (path := out / "scores.csv").exists():
        scores = pd.concat([pd.read_csv(path), scores]).drop_duplicates(["log", "model", "fold"], keep="last")
    scores.to_csv(path, index=False)
    whole = scores.groupby(["log", "model"]).filter(lambda folds: len(folds) == FOLDS)
    for name, rows in {"auc": whole, "auc-fold-0": scores[scores["fold"] == 0]}.items():
        if len(rows):
            table = rows.pivot_table("auc", "model", "log")
            table = table[[log for log in (*LOGS, "simulated") if log in table]]
            table = table.sort_values(table.count().idxmax(), ascending=False)
            table.to_csv(out / f"{name}.csv", float_format="%.4f")
            print(f"\n{name}\n{table.to_string(na_rep='', float_format='{:.4f}'.format)}", flush=True)


def score(log: str, models: list[str], out: Path, **options: Any) -> None:
    scores = ktkit.evaluate(read(log), models, cache=out / "kept", with_mastery=False, **options).scores
    if "trials" in scores:
        scores.loc[scores["trials"] > 0, "model"] += " (tuned)"
    record(scores.assign(log=log)[COLUMNS], out)


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("ktkit").setLevel(logging.INFO)
    # Those that need an expert have their own recipe.
    models = [name for name in MODELS if "expert" not in model_type(name).settings_type().needs()]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", metavar="LOG", default=LOGS[::-1], help=f"Of {', '.join(LOGS)}.")
    parser.add_argument("--model", nargs="+", default=models, metavar="NAME")
    parser.add_argument("--tune", type=int, default=0, metavar="N", help="Trials. The rows are marked as tuned.")
    parser.add_argument("--test-fold", nargs="+", type=int, default=range(FOLDS), metavar="K")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--small", action="store_true", help="One fold of a simulated course, and two epochs.")
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    if given.small:
        score("simulated", models, given.out, test_folds=[0], settings={"epochs": 2})
        score("simulated", ["elo"], given.out, test_folds=[0], tune=4)
        return
    options = {"test_folds": given.test_fold, "tune": given.tune, "jobs": given.jobs, "device": given.device}
    for log in given.logs:
        score(log, given.model, given.out, **options)


if __name__ == "__main__":
    main()
