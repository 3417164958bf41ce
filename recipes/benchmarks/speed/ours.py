"""ktkit's side of the benchmark. Unlike the peers', its times include cutting batches and moving them."""

from functools import partial

import numpy as np
from timing import now, peak_gigabytes, serve, time_network

import ktkit
from ktkit.data.batches import Windows, shuffled_windows
from ktkit.data.folds import split_validation
from ktkit.data.histories import Histories
from ktkit.data.vocabulary import Vocabulary
from ktkit.models.base import Inputs
from ktkit.models.registry import MODELS, model_type
from ktkit.runtime.run import Run

# TLPKT-PINN is timed with a graph of this many edges a skill, since the real logs give it almost none.
EDGES_PER_SKILL = 2


def sample_batches(histories: Histories, sizes: dict, count: int | None, longest: int | None = None) -> list[Windows]:
    """An epoch's batches, or `count` of them at even steps from its shortest to its longest."""
    batches = shuffled_windows(histories, sizes["window"], sizes["batch_size"], np.random.default_rng(0))
    if count is None:
        return batches
    batches = sorted((batch for batch in batches if batch.lengths.max() <= (longest or np.inf)), key=len)
    return [batches[int((number + 0.5) * len(batches) / count)] for number in range(count)]


def speed(name: str, file: str, sizes: dict, batches: int, longest: int | None, device: str) -> dict:
    import pandas as pd
    import torch

    from ktkit.nn.devices import reproducible
    from ktkit.nn.training_loop import TrainingState

    torch.set_num_threads(1)
    answers, kind = ktkit.read_answers(file), model_type(name)
    vocabulary = Vocabulary.of(answers)
    histories, model = (
        Histories.of(answers, vocabulary),
        kind(kind.settings_type(**sizes), vocabulary, Run(device=device, jobs=1)),
    )
    ends = np.random.default_rng(0).choice(vocabulary.skills, (EDGES_PER_SKILL * len(vocabulary.skills), 2))
    graph = pd.DataFrame(ends, columns=["source", "target"]).assign(strength=1.0, significant=True)
    ability = answers.groupby("student")["correct"].mean().rename("ability").reset_index()
    loss, training = model.total_loss(histories, Inputs(graph, ability)), TrainingState(model.network, model.settings)

    def train(windows: Windows) -> None:
        model.network.train()
        training.update(loss(windows) / len(windows), batches)

    def predict(windows: Windows) -> None:
        model.network.eval()
        model.predict(windows.batch(), model.start(len(windows.student)))

    sample = sample_batches(histories, sizes, batches, longest)
    with model.run.limit_threads(), reproducible(model.device):
        return time_network(train, predict, sample, sum(map(len, sample)), device)


def epoch(file: str, model: str, sizes: dict, device: str) -> dict:
    """Training answers a second in a whole fit of one epoch, with its set-up and its pass over validation students."""
    answers = ktkit.read_answers(file)
    fit = partial(ktkit.train, model=model, settings=sizes | {"epochs": 1}, device=device, with_mastery=False, jobs=1)
    fit(answers[answers["position"] < 3].head(100))
    started = now(device)
    share = fit(answers).model.settings.validation_share
    return {"epoch": len(split_validation(answers, share, 0)[0]) / (now(device) - started)}


def bkt(file: str, with_mastery: bool) -> dict:
    """A whole fit, from the table to the model with its provenance."""
    answers, fit = ktkit.read_answers(file), partial(ktkit.train, model="bkt", with_mastery=with_mastery, jobs=1)
    ktkit.predict(answers.head(1000), fit(answers.head(1000)))
    started = now()
    model = fit(answers)
    fitted, memory = now(), peak_gigabytes()
    probability = ktkit.predict(answers, model)["probability"]
    seconds = now() - fitted
    chance = probability.where(answers["correct"] == 1, 1 - probability)
    speeds = {"train": len(answers) / (fitted - started), "predict": len(answers) / seconds}
    return speeds | {"memory": memory, "log_likelihood": np.log(chance).mean()}


def race(file: str, device: str, goal: float, epochs: int) -> dict:
    """The fewest epochs in which one network of ktnet passes `goal`, and their seconds with all set-up."""
    answers = ktkit.read_answers(file)
    ktkit.train(answers.head(5000), settings={"epochs": 1, "networks": 1}, device=device)
    for count in range(1, epochs + 1):
        started = now(device)
        model = ktkit.train(answers, test_fold=0, settings={"epochs": count, "networks": 1}, device=device)
        seconds = now(device) - started
        if (auc := ktkit.evaluate(answers, model).scores["auc"].iloc[0]) > goal:
            break
    return {"auc": auc, "seconds": seconds, "epochs": count}


if __name__ == "__main__":
    networks = {name: partial(speed, name) for name in MODELS}
    serve(networks | {"epoch": epoch, "bkt": bkt, "race": race})
