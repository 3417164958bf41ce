"""ktkit beside its peers: the same answers, sizes, windows and batches, on one thread, each in a process of its own."""

import argparse
import json
import os
import subprocess
import sys
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from ours import sample_batches

import ktkit
from ktkit.data.batches import PADDING
from ktkit.data.histories import Histories
from ktkit.data.vocabulary import Vocabulary
from ktkit.nn.layers import time_bucket

LPKT = {"state_size": 128, "item_size": 128, "answer_size": 50, "batch_size": 32}
WIDE = {"window": 200, "batch_size": 64}
LPKT_PEERS = ("EduKTM LPKT", "pyKT LPKT")
RACE_EPOCHS = 10


class Case(NamedTuple):
    model: str
    data: str
    sizes: dict
    peers: tuple[str, ...]
    batches: int = 4
    whole_epoch: bool = False
    """Also time ktkit over an epoch. A peer's would take up to half an hour, so its batches stand for it."""


CASES = {
    "lpkt": Case("lpkt", "assist2017", LPKT | {"window": 500}, LPKT_PEERS, whole_epoch=True),
    "lpkt-265": Case("lpkt", "265 skills", LPKT | {"window": 100}, LPKT_PEERS, whole_epoch=True),
    "tlpkt-pinn": Case("tlpkt-pinn", "assist2017", LPKT | {"window": 100}, ("lpkt",), 30),
    "dkvmn": Case("dkvmn", "assist2017", WIDE | {"state_size": 200, "slots": 50}, ("pyKT DKVMN",), whole_epoch=True),
    "akt": Case("akt", "assist2017", WIDE | {"heads": 8, "head_size": 32}, ("pyKT AKT",)),
    "dkt": Case("dkt", "assist2017", WIDE | {"state_size": 200, "item_size": 200}, ("pyKT DKT",), 12),
    "sakt": Case("sakt", "assist2017", WIDE | {"heads": 8, "head_size": 32}, ("pyKT SAKT",), 2),
    "saint": Case("saint", "assist2017", WIDE | {"heads": 8, "head_size": 32}, ("pyKT SAINT",), 2),
    "iekt": Case("iekt", "assist2017", WIDE | {"state_size": 64}, ("pyKT IEKT",), 2),
}


@cache
def load(name: str) -> pd.DataFrame:
    if name == "265 skills":
        return ktkit.simulate(students=1000, skills=265, runs=17).answers
    time_is = "shown" if name.endswith("timed") else "answered"
    return ktkit.preprocess(Path(os.environ["KTKIT_DATA"], "logs", f"{name}.csv.gz"), time_is=time_is)


class Bench:
    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self.folder, self.options, self.device = folder, options, options.device

    def contend(self, script: str, name: str, **arguments: object) -> dict:
        python = {"ours": sys.executable, "peers": self.options.peers, "peer_bkt": self.options.peer_bkt}[script]
        # The peers choose their device when they are imported.
        hidden = {"CUDA_VISIBLE_DEVICES": ""} if self.device == "cpu" else {}
        command = [python, Path(__file__).with_name(f"{script}.py"), name, json.dumps(arguments, default=str)]
        environment = os.environ | hidden | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        return json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])

    def for_ktkit(self, answers: pd.DataFrame) -> Path:
        ktkit.write_table(answers, path := self.folder / "answers.parquet")
        return path

    def for_peers(self, parts: dict[str, pd.DataFrame], sizes: dict, count: int | None) -> Path:
        """ktkit's own batches, which hold windows of like length and so spare the peers most padding."""
        vocabulary = Vocabulary.of(pd.concat(parts.values()))
        arrays = {"q_matrix": np.zeros((vocabulary.item_codes, vocabulary.skill_codes), np.float32)}
        for part, answers in parts.items():
            histories = Histories.of(answers, vocabulary)
            arrays["q_matrix"][histories.item, histories.skill_sets[histories.skill_set, 0]] = 1
            for number, windows in enumerate(sample_batches(histories, sizes, count, self.options.longest)):
                batch = windows.batch()
                codes = {"item": batch.item, "skill": batch.skills[..., 0], "correct": batch.correct}
                codes |= {"duration": time_bucket(batch.duration), "gap": time_bucket(batch.gap)}
                arrays |= {f"{part} {number} {name}": values.clip(0).astype(int) for name, values in codes.items()}
                arrays[f"{part} {number} real"] = windows.steps != PADDING
        np.savez(path := self.folder / "batches.npz", **arrays)
        return path

    def network(self, case: Case) -> dict[str, dict]:
        answers, shared = load(case.data), {"sizes": case.sizes, "device": self.device}
        table, batches = self.for_ktkit(answers), self.for_peers({"training": answers}, case.sizes, case.batches)
        figures = {
            name: self.contend("ours", name, file=table, batches=case.batches, longest=self.options.longest, **shared)
            if name in CASES
            else self.contend("peers", name, file=batches, **shared)
            for name in (case.model, *case.peers)
        }
        if case.whole_epoch:
            figures[case.model] |= self.contend("ours", "epoch", file=table, model=case.model, **shared)
        if self.options.longest:
            figures[case.model]["longest"] = self.options.longest
        return figures

    def bkt(self) -> dict[str, dict]:
        """On the answers that have exactly one skill, for which the two models are the same."""
        answers = load("assist2017")
        answers = answers[answers["skills"].list.len() == 1]
        columns = {
            "user_id": answers["student"],
            "skill_name": answers["skills"].list[0],
            "correct": answers["correct"],
        }
        pd.DataFrame(columns).to_csv(log := self.folder / "log.csv", index_label="order_id")
        table = self.for_ktkit(answers)
        return {
            "bkt": self.contend("ours", "bkt", file=table, with_mastery=False),
            "pyBKT": self.contend("peer_bkt", "pyBKT", file=log),
            "bkt and mastery": self.contend("ours", "bkt", file=table, with_mastery=True),
        }

    def race(self) -> dict[str, dict]:
        """The peer's epoch is picked on the test fold, which favours it."""
        answers, sizes = load("assist2017-timed"), LPKT | {"window": 200}
        parts = {"training": answers[answers["fold"] != 0], "test": answers[answers["fold"] == 0]}
        shared = {"device": self.device, "epochs": RACE_EPOCHS}
        peer = self.contend("peers", "race", file=self.for_peers(parts, sizes, None), sizes=sizes, **shared)
        ours = self.contend("ours", "race", file=self.for_ktkit(answers), goal=peer["auc"], **shared)
        return {"ktnet": ours, "EduKTM LPKT": peer}

    def measure(self, case: str) -> pd.DataFrame:
        """A row for each contender. A peer's row says how many times faster or smaller ktkit's model is."""
        one_round = partial(self.network, CASES[case]) if case in CASES else getattr(self, case)
        rounds = [pd.DataFrame.from_dict(one_round(), orient="index") for _ in range(self.options.rounds)]
        table = pd.concat(rounds).groupby(level=0, sort=False).median()
        for column in table.columns.intersection(["train", "predict", "memory", "seconds"]):
            ratio = table[column].iloc[1:] / table[column].iloc[0]
            table[f"{column}_ratio"] = 1 / ratio if column in ("train", "predict") else ratio
        if "epoch" in table:
            table["epoch_ratio"] = table["epoch"].iloc[0] / table["train"].iloc[1:]
        return pd.concat({case: table}, names=["case", "contender"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*CASES, "bkt"], help=f"Of {', '.join(CASES)}, bkt and race.")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--peers", default=sys.executable, help="A Python that has EduKTM and pyKT.")
    parser.add_argument("--peer-bkt", default=sys.executable, help="A Python that has pyBKT.")
    parser.add_argument("--rounds", type=int, default=1, help="Take turns this many times, and give medians.")
    parser.add_argument("--longest", type=int, help="Sample only batches of at most this many steps, to save memory.")
    parser.add_argument("--output", type=Path, help="A CSV file for the figures. Its other cases are kept.")
    options, tables = parser.parse_args(), {}
    if options.output and options.output.exists():
        tables = dict(list(pd.read_csv(options.output, index_col=[0, 1]).groupby("case", sort=False)))
    print("train, epoch and predict are answers a second, and memory is the peak in GB while training.")
    with TemporaryDirectory() as folder:
        for case in options.cases:
            tables[case] = Bench(Path(folder), options).measure(case)
            print(tables[case].to_string(na_rep="", float_format="{:,.6g}".format), end="\n\n", flush=True)
            if options.output:
                pd.concat(tables.values()).to_csv(options.output, float_format="%.6g")


if __name__ == "__main__":
    main()
