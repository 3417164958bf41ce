"""DKT+BN (Tato and Nkambou, 2022): DKT's prediction for each skill attends to an expert's."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from ktkit.data.batches import Batch, State, Windows
from ktkit.data.histories import Histories
from ktkit.data.vocabulary import NO_SKILL, Vocabulary
from ktkit.errors import InputError
from ktkit.experts.attention import ExpertAttention
from ktkit.experts.base import Advice
from ktkit.models.base import Ablation, Inputs, Need
from ktkit.models.dkt import DktNetwork, DktSettings, rare_outcome_losses
from ktkit.models.features.expert_adapter import ExpertAdapter
from ktkit.models.neural import SKILL_SPACE, Losses, NeuralModel, TensorState
from ktkit.nn.layers import embed_skills

# Attention is over skills, so its cost is their square.
MAX_SKILLS = 500
# The slope of the log-odds at a chance of one half, and a little more for chances far from it.
START_SLOPE = 5.0


class DktBnSettings(DktSettings):
    hard_weight: float = Field(0.1, ge=0)
    easy_weight: float = Field(0.1, ge=0)
    shuffle_expert: bool = False
    """A control: the expert's opinions, given to skills drawn at random."""

    def needs(self) -> set[Need]:
        return {"expert"}


class DktBnNetwork(DktNetwork):
    def __init__(self, settings: DktBnSettings, vocabulary: Vocabulary) -> None:
        super().__init__(settings, vocabulary)
        codes = self.skill_codes
        self.attention = ExpertAttention(codes)
        # The dense layer starts by following the expert, and DKT's output starts at one half. The last column is bias.
        own = START_SLOPE * torch.eye(codes)
        self.dense = nn.Parameter(torch.cat([torch.zeros(codes, codes), own, own, -own.sum(1, keepdim=True)], dim=1))

    def attend(self, batch: Batch, expert: np.ndarray, state: TensorState) -> tuple[Tensor, TensorState]:
        knowledge, _, after = self.recall(batch, state)
        by_skill = functional.linear(knowledge, self.outputs[:, :-1], self.outputs[:, -1])
        joined = self.attention(self.tensor(expert), by_skill.sigmoid())
        logits = functional.pad(joined, (0, 1), value=1) * embed_skills(self.dense, batch.skills)
        return logits.sum(dim=-1).sigmoid(), after


class DktBn(NeuralModel[DktBnSettings, DktBnNetwork]):
    paper = "Tato and Nkambou (2022), Infusing Expert Knowledge Into a Deep Neural Network Using Attention Mechanism"
    reads = ("items", "skills")
    settings_type = DktBnSettings
    search_space = SKILL_SPACE
    ablations: ClassVar[dict[str, Ablation]] = {
        "dkt": Ablation("the expert", model="dkt"),
        "shuffled-expert": Ablation("the expert's choice of skills", {"shuffle_expert": True}),
        "even-weights": Ablation("the extra weight on rare outcomes", {"hard_weight": 0, "easy_weight": 0}),
    }

    def build(self) -> DktBnNetwork:
        if (skills := len(self.vocabulary.skills)) > MAX_SKILLS:
            raise InputError(f"dkt-bn is limited to {MAX_SKILLS} skills, not {skills:,}. Give --expert to ktnet.")
        return DktBnNetwork(self.settings, self.vocabulary)

    def _expert_vector(self, batch: Batch, advice: Advice) -> np.ndarray:
        """The e of Eq. 3: each skill's mastery, but for the skills being asked, the chance of this very answer."""
        vector = advice.mastery.astype(np.float32)
        student, step, column = np.nonzero(batch.skills != NO_SKILL)
        vector[student, step, batch.skills[student, step, column]] = advice.chance[student, step]
        if self.settings.shuffle_expert:
            vector[..., 1:] = vector[..., 1 + np.random.default_rng(self.run.seed).permutation(vector.shape[-1] - 1)]
        return vector

    def objective(self, training: Histories, inputs: Inputs) -> Callable[[Windows], Losses]:
        self.expert_adapter = ExpertAdapter.fit(inputs.expert, training, self.vocabulary)
        advice = self.expert_adapter.advise_all(training, mastery=True)
        weigh = rare_outcome_losses(training, self.vocabulary, self.settings)

        def losses(windows: Windows) -> Losses:
            batch, start = windows.batch(), self.network.start(len(windows.student))
            expert = self._expert_vector(batch, Advice(*(part[windows.steps] for part in advice)))
            return weigh(self.network.attend(batch, expert, start)[0], windows)

        return losses

    def start(self, students: int) -> State:
        return super().start(students) | self.expert_adapter.expert.start(students)

    def predict(self, batch: Batch, state: State) -> tuple[np.ndarray, State]:
        advice, after = self.expert_adapter.advise(batch, state)
        with self.inferring():
            memory = self.to_tensors({"memory": state["memory"]})
            probabilities, memory = self.network.attend(batch, self._expert_vector(batch, advice), memory)
        return probabilities.cpu().numpy(), after | {"memory": memory["memory"].cpu().numpy()}

    def state_dict(self) -> dict[str, np.ndarray]:
        return super().state_dict() | self.expert_adapter.state_dict()

    def load_state_dict(self, arrays: dict[str, np.ndarray]) -> None:
        self.expert_adapter = ExpertAdapter.from_state_dict(arrays, self.vocabulary)
        super().load_state_dict(arrays)
