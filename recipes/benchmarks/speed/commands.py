"""The time of every command and of the library call beneath it, on inputs of very different shapes.

Commands use the cores that they are allowed, so start this with `taskset -c 0` for one. It goes on from the rows that
its output has: delete a row to time it again.
"""

import argparse
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import chdir
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from compare import load

import ktkit

ROOT = Path(__file__).resolve().parents[3]
RUBRIC = ROOT / "recipes" / "rubrics" / "asap-2.toml"
# `ablate` fits seven models, so it gets only this many answers.
ABLATED = 50_000
FIT = {"test_fold": 0, "device": "cpu"}
REPORTED = ["data.parquet", "graph.parquet", "ability.parquet", "mastery.parquet", "predictions.parquet"]


class Inputs:
    """What a program would hold before its call. It is read from the files that the commands wrote."""

    @cached_property
    def answers(self) -> pd.DataFrame:
        return ktkit.read_answers("data.parquet")

    @cached_property
    def model(self) -> ktkit.TrainedModel:
        return ktkit.load_model("model.npz", device="cpu")


def score_texts(labelled: str | None = None, **options: str) -> None:
    texts, marked = ktkit.read_texts("texts.csv"), ktkit.read_texts(labelled) if labelled else None
    ktkit.train_scorer(marked, rubric=ktkit.read_rubric(RUBRIC), texts=texts, device="cpu", **options).score(texts)


class Command(NamedTuple):
    arguments: str
    call: Callable[[Inputs], object]


COMMANDS = {
    "models": Command("models", lambda given: ktkit.list_models()),
    "simulate": Command(
        "simulate --students {students}", lambda given: ktkit.simulate(students=given.answers["student"].nunique())
    ),
    "preprocess": Command("preprocess log.csv", lambda given: ktkit.preprocess("log.csv")),
    "mine-causality": Command("mine-causality data.parquet", lambda given: ktkit.mine_causality(given.answers)),
    "estimate-ability": Command("estimate-ability data.parquet", lambda given: ktkit.estimate_ability(given.answers)),
    "diagnose": Command(
        "diagnose data.parquet --graph graph.parquet",
        lambda given: ktkit.diagnose(given.answers, graph=ktkit.read_graph("graph.parquet")),
    ),
    "train bkt": Command(
        "train data.parquet --test-fold 0 --model bkt -o bkt.npz",
        lambda given: ktkit.train(given.answers, "bkt", **FIT),
    ),
    "train lpkt": Command(
        "train data.parquet --test-fold 0 --model lpkt --epochs 1 -o lpkt.npz",
        lambda given: ktkit.train(given.answers, "lpkt", settings={"epochs": 1}, **FIT),
    ),
    "train ktnet": Command(
        "train data.parquet --test-fold 0 --epochs 1 --set networks=1",
        lambda given: ktkit.train(given.answers, settings={"epochs": 1, "networks": 1}, **FIT),
    ),
    "predict": Command(
        "predict data.parquet --model model.npz --mastery mastery.parquet",
        lambda given: ktkit.predict_with_mastery(given.answers, given.model),
    ),
    "recommend": Command(
        "recommend data.parquet --model model.npz --graph graph.parquet",
        lambda given: ktkit.recommend(given.answers, given.model, graph=ktkit.read_graph("graph.parquet")),
    ),
    "evaluate": Command(
        "evaluate data.parquet --model model.npz", lambda given: ktkit.evaluate(given.answers, given.model)
    ),
    "audit": Command("audit data.parquet --model model.npz", lambda given: ktkit.audit(given.answers, given.model)),
    "ablate": Command(
        "ablate ablated.parquet --test-fold 0 --epochs 1 --cache ''",
        lambda given: ktkit.ablate(ktkit.read_answers("ablated.parquet"), test_folds=[0], settings={"epochs": 1}),
    ),
    "report": Command(f"report {' '.join(REPORTED)}", lambda given: ktkit.write_report(REPORTED, "report.html")),
    "score-verbatim, rubric": Command("score-verbatim texts.csv --rubric {rubric}", lambda given: score_texts()),
    "score-verbatim, labels": Command(
        "score-verbatim texts.csv --rubric {rubric} --train marked.csv --model expert-only",
        lambda given: score_texts("marked.csv", model="expert-only"),
    ),
}


def copies(answers: pd.DataFrame, count: int) -> pd.DataFrame:
    return pd.concat(answers.assign(student=answers["student"] + f"-{copy}") for copy in range(count))


SHAPES: dict[str, Callable[[], pd.DataFrame]] = {
    "small": lambda: ktkit.simulate(students=40, skills=5, runs=5).answers,
    "large": lambda: load("assist2017"),
    "1,223 skills": lambda: load("statics2011"),
    "long": lambda: ktkit.simulate(students=10, runs=4000).answers,
    "short": lambda: ktkit.simulate(students=40_000, runs=1).answers,
    "ten times": lambda: copies(load("assist2017"), 10),
}


def prepare(shape: str) -> None:
    answers = SHAPES[shape]()
    ktkit.write_table(answers.drop(columns="position"), "log.csv")
    few = answers["student"].isin([*answers["student"][:ABLATED], *answers["student"].unique()[:10]])
    ktkit.write_table(ktkit.preprocess(answers[few].drop(columns=["position", "fold"])), "ablated.parquet")
    for name, part, counts in (("texts", "test", (3, 60)), ("marked", "train", (30, None))):
        texts = pd.read_csv(Path(os.environ["KTKIT_DATA"], "text", f"asap-2-{part}.csv"))
        texts[: counts[shape != "small"]].to_csv(f"{name}.csv", index=False)
    Path("students").write_text(str(answers["student"].nunique()))


def run_command(arguments: str) -> dict[str, float]:
    """A small program starts it, as a child's peak memory begins at its parent's."""
    measure = """if True:
        import resource, subprocess, sys, time
        started, status = time.perf_counter(), subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(used.ru_utime + used.ru_stime, time.perf_counter() - started, used.ru_maxrss / 1e6)
        sys.exit(status)"""
    filled = arguments.format(students=Path("students").read_text(), rubric=shlex.quote(str(RUBRIC)))
    quiet = [] if filled == "models" else ["--quiet"]
    command = [sys.executable, "-c", measure, sys.executable, "-m", "ktkit", *shlex.split(filled), *quiet]
    figures = subprocess.check_output(command).split()
    return dict(zip(("seconds", "wall_seconds", "gigabytes"), map(float, figures), strict=True))


def run_call(call: Callable[[Inputs], object], small: Path) -> dict[str, float]:
    """A call on the small input comes first, as a program pays for its imports once."""
    with chdir(small):
        call(Inputs())
    given = Inputs()
    _ = given.answers, given.model
    cpu, wall = time.process_time(), time.perf_counter()
    call(given)
    return {"seconds": time.process_time() - cpu, "wall_seconds": time.perf_counter() - wall}


def save(rows: dict[tuple[str, str], dict], output: Path) -> None:
    """In one order, however often the run was resumed."""
    keys = product((shape + way for shape in SHAPES for way in ("", ", library")), COMMANDS)
    pd.DataFrame(rows[key] for key in keys if key in rows).to_csv(output, index=False, float_format="%.3g")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=["large"], help=f"After small, any of: {'; '.join(SHAPES)}.")
    parser.add_argument("--library", action="store_true", help="Time the library's functions too.")
    parser.add_argument("--skip", action="append", default=[], choices=COMMANDS, metavar="COMMAND")
    parser.add_argument("--folder", type=Path, default=ROOT / "runs" / "commands", help="For the commands' files.")
    parser.add_argument("--output", type=Path, help="A CSV file. Default: commands.csv in the folder.")
    options = parser.parse_args()
    folder, os.environ["CUDA_VISIBLE_DEVICES"] = options.folder.resolve(), ""
    output = (options.output or folder / "commands.csv").resolve()
    done = pd.read_csv(output).to_dict("records") if output.exists() else []
    rows = {(row["input"], row["command"]): row for row in done}
    for shape in dict.fromkeys(["small", *options.shapes]):
        (folder / shape).mkdir(parents=True, exist_ok=True)
        with chdir(folder / shape):
            if not Path("students").exists():
                prepare(shape)
            for way in (shape, f"{shape}, library")[: 1 + options.library]:
                for name, (arguments, call) in COMMANDS.items():
                    if (way, name) in rows or name in options.skip:
                        continue
                    figures = run_command(arguments) if way == shape else run_call(call, folder / "small")
                    print(f"{way}: {name}:", *(f"{value:.2f}" for value in figures.values()), flush=True)
                    rows[way, name] = {"input": way, "command": name, **figures}
                    save(rows, output)


if __name__ == "__main__":
    main()
