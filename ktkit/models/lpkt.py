"""LPKT, as the TLPKT-PINN paper states it in Eq. 10-20, on a folded knowledge matrix."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from ktkit.data.batches import Batch
from ktkit.data.histories import BLANK
from ktkit.data.vocabulary import NO_SKILL, Vocabulary
from ktkit.models.base import State
from ktkit.models.folded.layout import Layout, fold_weights, lay_out, q_totals, write_weights
from ktkit.models.folded.recurrence import Recurrence, schedule
from ktkit.models.layers import TIME_BUCKETS, known_items, mean_of_skills, time_bucket
from ktkit.models.neural import Network, NeuralModel, NeuralSettings, TensorState

# Added to the forget gate's input, this makes the gate exactly 1.
HOLD = 1e4


class LpktSettings(NeuralSettings):
    state_size: int = Field(128, ge=1, le=4096)
    item_size: int = Field(128, ge=1, le=4096)
    answer_size: int = Field(50, ge=1, le=4096)
    dropout: float = Field(0.2, ge=0, lt=1)
    q_floor: float = Field(0.03, ge=0, le=1)
    """What the zeros of the Q-matrix are set to."""
    normalise_read: bool = False
    """Divide a read by the sum of q, so that its size does not grow with the number of skills."""
    item_dropout: float = Field(0.1, ge=0, lt=1)
    """How often training hides an item, which teaches the fallback for unseen ones."""


@dataclass(frozen=True)
class Trace:
    """A pass over a batch. The tensors have a row for each step of the layout."""

    layout: Layout
    item: Tensor
    before: Tensor
    after: Tensor
    probabilities: Tensor
    """Padded, in the shape of the batch."""
    state: TensorState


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
            "met": self.tensor(np.zeros((students, 0), dtype=int)),
            "learning": torch.zeros_like(self.start_row).expand(students, -1),
        }

    def forward(self, batch: Batch, state: TensorState) -> tuple[Tensor, TensorState]:
        trace = self.trace(batch, state)
        return trace.probabilities, trace.state

    def trace(self, batch: Batch, state: TensorState, read_after: bool = False) -> Trace:
        size, floor = self.settings.state_size, self.settings.q_floor
        layout = lay_out(batch, state["met"].cpu().numpy() - 1, self.skill_codes)
        steps = layout.student, layout.time
        teaches = self.tensor(batch.correct[steps] != BLANK)[:, None]
        item = self._embed_items(batch.item[steps], layout.skills)
        learning = self._learning(item, batch.duration[steps], batch.correct[steps])
        earlier = torch.cat([state["learning"], learning])
        latest = self.tensor(_latest_learning(batch, layout))

        # Whatever does not depend on the state is computed for all steps at once.
        gates = torch.cat([2 * self.gain.weight, self.absorption.weight])
        from_previous, from_gap, from_learning, read_to_gates = gates.T.split(size)
        row_to_forget, gain_to_forget, gap_to_forget = self.forgetting.weight.T.split(size)
        gap_table, gap = (
            self.gaps(self.tensor(np.arange(TIME_BUCKETS))),
            self.tensor(time_bucket(batch.gap[steps])),
        )
        gate_bias = torch.cat([2 * self.gain.bias, self.absorption.bias])
        gate_drive = (gap_table @ from_gap + gate_bias).index_select(0, gap).addmm(learning, from_learning)
        gate_drive = gate_drive.addmm(earlier.index_select(0, latest[steps]), from_previous)
        forget_drive = (gap_table @ gap_to_forget + self.forgetting.bias).index_select(0, gap)

        writes = write_weights(layout, floor)
        totals = q_totals(layout, floor, self.skill_codes)
        reads = self.read_weights(layout, fold_weights(layout, writes, totals))
        entering = layout.row_source < 0
        before, after, rows = Recurrence.apply(
            state["rows"][layout.row_student[entering], layout.row_slot[entering]],
            gate_drive,
            forget_drive + HOLD * (1 - teaches),
            reads / self.tensor(totals[layout.cell_step]) if self.settings.normalise_read else reads,
            read_to_gates.contiguous(),
            gain_to_forget.contiguous(),
            row_to_forget.contiguous(),
            self.tensor(writes),
            functional.dropout(teaches.expand(-1, size), self.settings.dropout, self.training),
            schedule(layout, item.device),
            read_after,
        )

        probabilities = before.new_zeros(batch.item.shape)
        probabilities[steps] = self.probability(item, before)
        met = np.full((len(batch.lengths), layout.row_slot.max() + 1), NO_SKILL)
        met[layout.row_student, layout.row_slot] = layout.row_skill
        padded_rows = rows.new_zeros(*met.shape, size)
        padded_rows[layout.row_student, layout.row_slot] = rows
        new_state = {"rows": padded_rows, "met": self.tensor(met[:, 1:] + 1), "learning": earlier[latest[:, -1]]}
        return Trace(layout, item, before, after, probabilities, new_state)

    def probability(self, item: Tensor, knowledge: Tensor) -> Tensor:
        """Eq. 19: the mean of the head's sigmoids, for the item about to be answered."""
        return self.head(torch.cat([item, knowledge], dim=-1)).sigmoid().mean(dim=-1)

    def read_weights(self, layout: Layout, q: np.ndarray) -> Tensor:
        """Eq. 11."""
        return self.tensor(q)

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
            students.append(self.probability(self.skills, read)[1:])
        return torch.stack(students)

    def _embed_items(self, item: np.ndarray, skills: np.ndarray) -> Tensor:
        """e_t: the mean of the skills' vectors, plus the item's own where the item is known."""
        known = known_items(item, self.settings.item_dropout * self.training, self.items.device)
        return mean_of_skills(self.skills, skills) + self.items.index_select(0, self.tensor(item)) * known

    def _learning(self, item: Tensor, duration: np.ndarray, correct: np.ndarray) -> Tensor:
        """Eq. 10. The answer's vector repeats its outcome, so its part is a sum of columns."""
        sizes = [self.settings.item_size, self.settings.state_size, self.settings.answer_size]
        from_item, from_duration, from_answer = self.learning.weight.T.split(sizes)
        table = self.durations(self.tensor(np.arange(TIME_BUCKETS))) @ from_duration + self.learning.bias
        learning = table.index_select(0, self.tensor(time_bucket(duration))).addmm(item, from_item)
        return learning.addcmul(self.tensor(correct == 1)[:, None], from_answer.sum(dim=0))


def _latest_learning(batch: Batch, layout: Layout) -> np.ndarray:
    """Before each step and after the last: where l_(t-1) is, among the state's vectors and then the steps'."""
    students = len(batch.lengths)
    index = np.zeros((students, batch.item.shape[1] + 1), dtype=np.int64)
    index[:, 0] = np.arange(students)
    taught = np.flatnonzero(batch.correct[layout.student, layout.time] != BLANK)
    index[layout.student[taught], layout.time[taught] + 1] = students + taught
    return np.maximum.accumulate(index, axis=1)


S = TypeVar("S", bound=LpktSettings)
N = TypeVar("N", bound=LpktNetwork)


class FoldedModel(NeuralModel[S, N]):
    def mastery(self, state: State) -> np.ndarray:
        """Asking about every skill would unfold them all."""
        with self.inferring():
            return self.network.mastery(self.to_tensors(state)).cpu().numpy()


class Lpkt(FoldedModel[LpktSettings, LpktNetwork]):
    settings_type = LpktSettings

    def build(self) -> LpktNetwork:
        return LpktNetwork(self.settings, self.vocabulary)
