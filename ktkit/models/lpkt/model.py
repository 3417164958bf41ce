"""LPKT, as the TLPKT-PINN paper states it in Eq. 10-20, on a folded knowledge matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from pydantic import Field
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional

from ktkit.data.batches import Batch, State
from ktkit.data.histories import BLANK
from ktkit.data.vocabulary import NO_SKILL, Vocabulary
from ktkit.models.lpkt.folding import FoldedRows, fold_rows
from ktkit.models.lpkt.recurrence import run_chunk
from ktkit.models.neural import ITEM_SPACE, Network, NeuralModel, NeuralSettings, TensorState
from ktkit.models.search_space import Range
from ktkit.nn.cuda_graphs import chunks
from ktkit.nn.devices import autocast_dtype, to_device
from ktkit.nn.layers import (
    TIME_BUCKETS,
    distinct_rows,
    dropout_mask,
    embed,
    embed_items,
    embed_skills,
    hide_items,
    time_bucket,
)

# A skill has its row from the start of the chunk in which it is met, which is work for nothing until then.
CPU_CHUNK, GPU_CHUNK = 10, 25
# Rows are rounded up to a multiple of this. Spare ones cost a CPU time, and a GPU next to none.
CPU_ROWS, GPU_ROWS = 16, 512


class LpktSettings(NeuralSettings):
    state_size: int = Field(128, ge=1, le=4096)
    """The size of the state, and of the vectors that it is compared with."""
    item_size: int = Field(128, ge=1, le=4096)
    """The size of an input's vector."""
    answer_size: int = Field(50, ge=1, le=4096)
    """The size of an outcome's vector."""
    dropout: float = Field(0.2, ge=0, lt=1)
    """The share of units hidden in training."""
    q_floor: float = Field(0.03, ge=0, le=1)
    """What the zeros of the Q-matrix are set to."""
    normalise_read: bool = False
    """Divide a read by the sum of q, so that its size does not grow with the number of skills."""
    item_dropout: float = Field(0.1, ge=0, lt=1)
    """How often training hides an item, which teaches the fallback for unseen ones."""


@dataclass(frozen=True)
class Trace:
    """A pass over a batch. `logits` and `change` are by time and then by student."""

    logits: Tensor
    change: Tensor | None
    """How far each step moved its own read of the knowledge."""
    probabilities: Tensor
    state: TensorState


def probability(logits: Tensor) -> Tensor:
    """Eq. 19: the mean of the head's sigmoids."""
    return logits.sigmoid().mean(dim=-1)


class LpktNetwork(Network):
    def __init__(self, settings: LpktSettings, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.settings = settings
        self.skill_codes = vocabulary.skill_codes
        size, item_size = settings.state_size, settings.item_size
        self.items = nn.Parameter(torch.empty(vocabulary.item_codes, item_size))
        self.skills = nn.Parameter(torch.empty(vocabulary.skill_codes, item_size))
        self.start_row = nn.Parameter(torch.empty(1, size))
        self.learning = nn.Linear(item_size + size + settings.answer_size, size)  # Eq. 10
        self.gain = nn.Linear(4 * size, size)  # Eq. 13
        self.absorption = nn.Linear(4 * size, size)  # Eq. 14
        self.forgetting = nn.Linear(3 * size, size)  # Eq. 17
        self.head = nn.Linear(item_size + size, size)  # Eq. 19
        for weight in self.parameters():
            if weight.dim() == 2:
                nn.init.xavier_uniform_(weight)
        # Bucket 0 stays at zero, so a time unlike any in training is treated as an unknown one.
        self.durations = nn.Embedding.from_pretrained(torch.zeros(TIME_BUCKETS, size), False, padding_idx=0)
        self.gaps = nn.Embedding.from_pretrained(torch.zeros(TIME_BUCKETS, size), False, padding_idx=0)

    def start(self, students: int) -> TensorState:
        """`met` holds one more than the skill code of each row after the first, so that zero pads it."""
        return {
            "rows": self.start_row.expand(students, 1, -1),
            "met": torch.zeros(students, 0, dtype=torch.int64),
            "learning": torch.zeros_like(self.start_row).expand(students, -1),
        }

    def forward(self, batch: Batch, state: TensorState) -> tuple[Tensor, TensorState]:
        trace = self.trace(batch, state)
        return trace.probabilities, trace.state

    def trace(self, batch: Batch, state: TensorState, read_after: bool = False) -> Trace:
        skills, correct = batch.skills.swapaxes(0, 1), batch.correct.T
        ticks, multiple = (CPU_CHUNK, CPU_ROWS) if self.items.is_cpu else (GPU_CHUNK, GPU_ROWS)
        layout = fold_rows(skills, state["met"].cpu().numpy() - 1, self.skill_codes, ticks, multiple)
        items, item = self._embed_items(batch.item.T, skills)
        terms, learning = self._learning(items, item, batch.duration.T, correct, state["learning"])
        earlier = learning.reshape(-1, 2)[_latest_learning(correct)]

        # Whatever does not depend on the state is linear in a few terms, and each distinct term is multiplied once.
        size, gates = self.settings.state_size, torch.cat([2 * self.gain.weight, self.absorption.weight])
        from_previous, from_gap, from_learning, read_to_gates = gates.T.split(size)
        row_to_forget, gain_to_forget, gap_to_forget = self.forgetting.weight.T.split(size)
        buckets, gap = np.unique(time_bucket(batch.gap.T), return_inverse=True)
        gaps, gate_bias = self.gaps(self.tensor(buckets)), torch.cat([2 * self.gain.bias, self.absorption.bias])
        gate_terms = torch.cat([terms @ from_previous, terms @ from_learning, gaps @ from_gap + gate_bias])
        gate_drive = _sum_rows(gate_terms, np.dstack([earlier[:-1], len(terms) + learning[1:], 2 * len(terms) + gap]))
        forget_drive = embed(gaps @ gap_to_forget + self.forgetting.bias, gap)
        kept = dropout_mask(forget_drive, self.settings.dropout * self.training)
        by_step = gate_drive, forget_drive, kept, self.tensor(correct != BLANK)[..., None]
        matrices = read_to_gates, gain_to_forget, row_to_forget.to(autocast_dtype(row_to_forget))

        rows, before, *after = self._unroll(layout, state["rows"], by_step, matrices, read_after)
        logits = self.logits(items, item, before)
        met = layout.slot_skill[:, 1:]
        new_state = {
            "rows": embed(functional.pad(rows, (0, 0, 1, 0)), 1 + layout.last_rows()),
            "met": torch.from_numpy(met + 1),
            "learning": _sum_rows(terms, earlier[-1]),
        }
        return Trace(logits, after[0] - before if after else None, probability(logits).T, new_state)

    def _unroll(
        self, layout: FoldedRows, rows: Tensor, by_step: Sequence[Tensor], matrices: Sequence[Tensor], read_after: bool
    ) -> tuple[Tensor, ...]:
        floor, steps = self.settings.q_floor, len(by_step[0])
        everywhere, besides = np.full(self.skill_codes, floor), (1 - floor) * layout.asked
        weights = layout.per_row(everywhere, besides)
        writes = np.where(layout.row_skill == NO_SKILL, floor, weights)
        reads = self.read_weights(layout, self.tensor(weights), everywhere, besides)
        if self.settings.normalise_read:
            # With a floor of 0, padding reads nothing.
            reads = reads / self.tensor(np.maximum(layout.totals(weights), 1e-9))
        sizes, rows, results = layout.rows_at.tolist(), rows.flatten(0, 1), []
        by_row = self.tensor(layout.row_source), self.tensor(layout.row_student), reads, self.tensor(writes)
        parts = *(part.split(sizes, dim=-1) for part in by_row), *(chunks(part, layout.ticks) for part in by_step)
        matrices = [matrix.contiguous() for matrix in matrices]
        with torch.autocast("cpu", enabled=False):
            for source, owner, read, write, *chunk in zip(*parts, strict=True):
                rows, ticks = rows.index_select(0, source), len(chunk[0])
                rows, *result = run_chunk(
                    rows, owner, read[:ticks], write[:ticks], *chunk, *matrices, read_after=read_after
                )
                results.append(result)
        return rows, *(torch.cat(parts)[:steps] for parts in zip(*results, strict=True))

    def logits(self, items: Tensor, item: np.ndarray, knowledge: Tensor) -> Tensor:
        """The inside of Eq. 19. `item` says which of the `items` is about to be answered."""
        from_item, from_knowledge = self.head.weight.T.split([self.settings.item_size, self.settings.state_size])
        return embed(items @ from_item + self.head.bias, item).add_(knowledge @ from_knowledge)

    def read_weights(self, layout: FoldedRows, q: Tensor, everywhere: np.ndarray, besides: csr_array) -> Tensor:
        """Eq. 11. `q` is `layout.per_row(everywhere, besides)`."""
        return q

    def readable(self, knowledge: Tensor) -> Tensor:
        """The matrix that q reads, given a student's unfolded one."""
        return knowledge

    def mastery(self, state: TensorState) -> Tensor:
        """The chance of answering an unseen item of each skill."""
        floor = self.settings.q_floor
        total = floor * self.skill_codes + 1 - floor if self.settings.normalise_read else 1
        students = []
        for rows, met in zip(state["rows"], state["met"] - 1, strict=True):
            # Padding lands on the extra last entry.
            slot = met.new_zeros(self.skill_codes + 1).index_put((met,), self.tensor(np.arange(1, len(rows))))
            knowledge = self.readable(rows[slot[:-1]])
            read = (floor * knowledge.sum(dim=0) + (1 - floor) * knowledge) / total
            students.append(probability(self.logits(self.skills, np.arange(self.skill_codes), read))[1:])
        return torch.stack(students)

    def _embed_items(self, item: np.ndarray, skills: np.ndarray) -> tuple[Tensor, np.ndarray]:
        """The distinct e_t, and which each step has: the mean of the skills' vectors, plus a known item's own."""
        item = hide_items(item, self.settings.item_dropout * self.training)
        kinds, kind = distinct_rows(np.dstack([item, skills]))
        return embed_skills(self.skills, kinds[:, 1:]) + embed_items(self.items, kinds[:, 0], 0), kind

    def _learning(
        self, items: Tensor, item: np.ndarray, duration: np.ndarray, correct: np.ndarray, last: Tensor
    ) -> tuple[Tensor, np.ndarray]:
        """Eq. 10, as a table of terms and the two that add up to each l_t. The state's `last` come before the steps.

        The answer's vector repeats its outcome, so its part is a sum of columns.
        """
        sizes = [self.settings.item_size, self.settings.state_size, self.settings.answer_size]
        from_item, from_duration, from_answer = self.learning.weight.T.split(sizes)
        answers, answer = np.unique(2 * time_bucket(duration) + (correct == 1), return_inverse=True)
        of_answers = self.durations(self.tensor(answers // 2)) @ from_duration + self.learning.bias
        of_answers = of_answers.addcmul(self.tensor(answers % 2 == 1)[:, None], from_answer.sum(dim=0))
        terms = torch.cat([items @ from_item, of_answers, functional.pad(last, (0, 0, 1, 0))])
        zero = len(items) + len(answers)
        of_last = np.column_stack([zero + 1 + np.arange(len(last)), np.full(len(last), zero)])
        return terms, np.vstack([of_last[None], np.dstack([item, len(items) + answer])])


def _sum_rows(table: Tensor, codes: np.ndarray) -> Tensor:
    """The sum of the rows that the last axis names."""
    index = to_device(codes, table.device, torch.int64).flatten(0, -2)
    return functional.embedding_bag(index, table, mode="sum").unflatten(0, codes.shape[:-1])


def _latest_learning(correct: np.ndarray) -> np.ndarray:
    """Before each step and after the last: where l_(t-1) is, among the state's vectors and then the steps'."""
    taught = np.pad(correct != BLANK, ((1, 0), (0, 0)), constant_values=True)
    return np.maximum.accumulate(np.arange(taught.size).reshape(taught.shape) * taught)


class FoldedModel[S: LpktSettings, N: LpktNetwork](NeuralModel[S, N]):
    def mastery(self, state: State) -> np.ndarray:
        """Asking about every skill would unfold them all."""
        with self.inferring():
            return self.network.mastery(self.to_tensors(state)).cpu().numpy()


class Lpkt(FoldedModel[LpktSettings, LpktNetwork]):
    paper = "Shen et al. (2021), Learning Process-consistent Knowledge Tracing"
    reads = ("items", "skills", "timestamps", "durations")
    settings_type = LpktSettings
    search_space = ITEM_SPACE | {"q_floor": Range(0.0, 0.1)}

    def build(self) -> LpktNetwork:
        return LpktNetwork(self.settings, self.vocabulary)
