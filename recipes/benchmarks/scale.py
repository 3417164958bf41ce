"""The seconds and peak memory of `preprocess`, one epoch of `train`, and `predict`, on logs shaped like EdNet.

    python -m recipes.benchmarks.scale 1 10 100 [--folder DIR] [--jobs N]

Each number is a log's size in millions of answers. Students have 128 answers on average, and a few have tens of
thousands. There are 13,000 items, each with one to four of 190 skills. With `--folder`, files are kept there, and a
command whose output exists is not run again.
"""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ITEMS, SKILLS, MEAN_ANSWERS, MOST_ANSWERS, BLOCK = 13_000, 190, 128, 50_000, 1_000_000
LENGTH_SPREAD, JUMP_SHARE = 1.8, 0.3
COMMANDS = {
    "data.parquet": "preprocess log.parquet",
    "model.npz": "train data.parquet --epochs 1",
    "predictions.parquet": "predict data.parquet --model model.npz",
}


def write_log(path: Path, answers: int) -> None:
    rng = np.random.default_rng(0)
    tags = [rng.choice(SKILLS, rng.integers(1, 5), replace=False) for _ in range(1500)]
    skills = pa.array(["|".join(map(str, tags[own])) for own in rng.integers(len(tags), size=ITEMS)])
    items, easiness = pa.array([f"q{item}" for item in range(ITEMS)]), rng.normal(0.3, 1, ITEMS)

    def block(size: int, first_student: int) -> pa.Table:
        drawn = rng.lognormal(np.log(MEAN_ANSWERS) - LENGTH_SPREAD**2 / 2, LENGTH_SPREAD, size)
        lengths = np.ceil(drawn.clip(max=MOST_ANSWERS)).astype(int)
        lengths = lengths[: np.searchsorted(lengths.cumsum(), size) + 1]
        student, row = np.repeat(np.arange(len(lengths)), lengths)[:size], np.arange(size)
        first = (lengths.cumsum() - lengths)[student]
        # A student works through neighbouring items, and now and then jumps, more often to a popular one.
        jump = np.maximum.accumulate(row * ((rng.random(size) < JUMP_SHARE) | (row == first)))
        item = ((ITEMS * rng.random(size) ** 2).astype(int)[jump] + row - jump) % ITEMS
        log_odds = rng.normal(0, 0.8, len(lengths))[student] + easiness[item] + 0.1 * np.log1p(row - first)
        duration = rng.lognormal(3, 0.6, size).round(1)
        clock = np.cumsum(duration + rng.lognormal(1.5, 3, size).clip(max=1e6))
        seconds = rng.uniform(1.49e9, 1.57e9, len(lengths))[student] + clock - clock[first]
        columns = {
            "student": pa.array([f"u{first_student + own}" for own in range(len(lengths))]).take(student),
            "item": items.take(item),
            "skill": skills.take(item),
            "correct": (rng.logistic(size=size) < log_odds).astype(np.int8),
            "timestamp": (seconds * 1000).astype("M8[ms]"),
            "duration": duration,
        }
        return pa.table(columns).sort_by("timestamp")

    with pq.ParquetWriter(path, block(1, 0).schema) as writer:
        students = 0
        for start in range(0, answers, BLOCK):
            writer.write_table(table := block(min(BLOCK, answers - start), students))
            students += len(table["student"].unique())


def measure(arguments: list[str], folder: Path) -> str:
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "ktkit", *arguments, "--quiet"], cwd=folder) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    seconds = time.perf_counter() - started
    return f"{seconds:,.0f} s wall, {usage.ru_utime + usage.ru_stime:,.0f} s CPU, {peak / 1e9:.2f} GB at most"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("millions", nargs="+", type=float)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--jobs")
    options = parser.parse_args()
    for millions in options.millions:
        with TemporaryDirectory() as temporary:
            folder = Path(options.folder or temporary) / f"{millions:g}"
            folder.mkdir(parents=True, exist_ok=True)
            if not (folder / "log.parquet").exists():
                # A child starts with its parent's peak memory, so the file is made in another process.
                with ProcessPoolExecutor(1) as pool:
                    pool.submit(write_log, folder / "log.parquet", round(millions * 1e6)).result()
            for output, command in COMMANDS.items():
                if not (folder / output).exists():
                    jobs = ["--jobs", options.jobs] if options.jobs and output != "data.parquet" else []
                    arguments = [*command.split(), "-o", output, *jobs]
                    print(f"{millions:g} million, {arguments[0]}: {measure(arguments, folder)}", flush=True)


if __name__ == "__main__":
    main()
