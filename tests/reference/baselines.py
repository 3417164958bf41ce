"""DKT, DKVMN, AKT and BKT as their papers state them: one student and one step at a time."""

import numpy as np
import torch
from torch.nn.functional import softplus

from ktkit.data.histories import BLANK
from ktkit.data.vocabulary import NO_SKILL


def steps_of(batch, student):
    for step in range(batch.lengths[student]):
        skills = [int(code) for code in batch.skills[student, step] if code != NO_SKILL]
        yield int(batch.item[student, step]), np.array(skills), int(batch.correct[student, step])


def dkt(network, batch, student):
    lstm, predictions = network.recurrent.lstm, []
    hidden = cell = torch.zeros_like(lstm.weight_hh_l0[0])
    for _, skills, correct in steps_of(batch, student):
        predictions.append((network.outputs[skills, :-1] @ hidden + network.outputs[skills, -1]).mean().sigmoid())
        if correct != BLANK:
            answer = network.interactions[skills + correct * network.skill_codes].mean(dim=0)
            drive = lstm.weight_ih_l0 @ answer + lstm.bias_ih_l0 + lstm.weight_hh_l0 @ hidden + lstm.bias_hh_l0
            admit, keep, candidate, emit = drive.chunk(4)
            cell = keep.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
            hidden = emit.sigmoid() * cell.tanh()
    return torch.stack(predictions)


def dkvmn(network, batch, student):
    values, predictions = network.start_values, []
    for _, skills, correct in steps_of(batch, student):
        question = network.skills[skills].mean(dim=0)
        weight = (network.keys @ question).softmax(dim=0)
        summary = network.summary(torch.cat([weight @ values, question])).tanh()
        predictions.append(network.output(summary)[0].sigmoid())
        if correct != BLANK:
            growth = network.interactions[skills + correct * network.skill_codes].mean(dim=0)
            erase, add = network.erase(growth).sigmoid(), network.add(growth).tanh()
            values = values * (1 - weight.outer(erase)) + weight.outer(add)
    return torch.stack(predictions)


def _attend(layer, asked, seen):
    """`seen` lists a key's input, a value's input and a lag for each answer in sight, oldest first."""
    heads, size = layer.settings.heads, layer.settings.head_size
    attended = torch.zeros_like(asked)
    if seen:
        keys, values, lags = zip(*seen, strict=True)
        keys, values = layer.key(torch.stack(keys)), layer.value(torch.stack(values))
        scores = (layer.key(asked) * keys).unflatten(1, (heads, size)).sum(dim=-1) / size**0.5
        related_since = 1 - scores.detach().softmax(dim=0).cumsum(dim=0)
        distance = related_since.clamp(min=0) * torch.tensor(lags)[:, None]
        weights = (scores * (-softplus(layer.decay[:, 0, 0]) * distance).clamp(min=-12).exp()).softmax(dim=0)
        attended = (weights[..., None] * values.unflatten(1, (heads, size))).sum(dim=0).flatten()
    output = layer.norms[0](asked + layer.merge(attended))
    return layer.norms[1](output + layer.feed(output))


def akt(network, batch, student):
    past, predictions = [], []
    for item, skills, correct in steps_of(batch, student):
        difficulty, of_skills = network.difficulty[item] * (item > 0), network.skills[skills].mean(dim=0)
        question, answer = (
            rows[: network.size] + difficulty * rows[network.size :]
            for rows in (of_skills, of_skills + network.outcomes[int(correct == 1)])
        )
        recent = [(*old, len(past) - n) for n, old in enumerate(past)][-network.settings.window :]
        asked = [(old, old, lag) for old, _, _, _, lag in recent]
        told = [(old, old, lag) for _, old, _, _, lag in recent]
        context = _attend(network.layers[0], question, [*asked, (question, question, 0)])
        knowledge = _attend(network.layers[1], answer, [*told, (answer, answer, 0)])
        retrieved = _attend(network.layers[2], context, [old[2:] for old in recent])
        predictions.append(network.head(torch.cat([retrieved, question]))[0].sigmoid())
        if correct != BLANK:
            past.append((question, answer, context, knowledge))
    return torch.stack(predictions)


def bkt(outcomes, start, guess, slip, learn, forget):
    """The chance of a right answer before each of a chain's outcomes, by the forward algorithm on two states."""
    belief, right, chances = np.array([1 - start, start]), np.array([guess, 1 - slip]), []
    moves = np.array([[1 - learn, learn], [0, 1]]) @ np.array([[1, 0], [forget, 1 - forget]])
    for outcome in outcomes:
        chances.append(belief @ right)
        belief = belief * (right if outcome else 1 - right)
        belief = belief / belief.sum() @ moves
    return np.array(chances)
