"""TLPKT-PINN: LPKT with a causal read-out (Eq. 12), a physics loss (Eq. 25) and an ability loss (Eq. 26)."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
import torch
from pydantic import Field
from scipy.sparse import coo_array, csr_array
from torch import Tensor, nn
from torch.nn import functional

from ktkit.causality.graph import edge_weights, edges_of
from ktkit.data.batches import Windows
from ktkit.data.histories import BLANK, Histories
from ktkit.data.vocabulary import UNKNOWN, Vocabulary
from ktkit.models.base import Ablation, Inputs, Need
from ktkit.models.lpkt.folding import FoldedRows
from ktkit.models.lpkt.model import FoldedModel, Lpkt, LpktNetwork, LpktSettings, probability
from ktkit.models.neural import Losses, cross_entropy
from ktkit.models.search_space import Range
from ktkit.nn.layers import embed


class TlpktPinnSettings(LpktSettings):
    use_graph: bool = True
    """Read knowledge through the graph: the causal read-out."""
    graph_method: Literal["mastery", "intensity"] = "mastery"
    """How the graph is mined when none is given. The paper's way is `intensity`."""
    shuffle_graph: bool = False
    """A control: the same graph, on skills drawn at random."""
    physics_weight: float = Field(0.1, ge=0)
    """The lambda of Eq. 27."""
    physics_share: float = Field(0.15, gt=0, le=1)
    """The early part of each history that the physics loss covers."""
    growth_floor: float = Field(0.01, ge=0)
    """The least value of r in Eq. 24. At zero the loss would ask only that predictions stand still."""
    ability_weight: float = Field(0.1, ge=0)
    """The weight of the ability loss."""

    def needs(self) -> set[Need]:
        used: dict[Need, bool] = {"graph": self.use_graph, "ability": self.ability_weight > 0}
        return {need for need, is_used in used.items() if is_used}

    def mining_method(self) -> str:
        return self.graph_method

    def edgeless(self) -> Self:
        return self.model_copy(update={"use_graph": False, "shuffle_graph": False, "graph_method": "mastery"})


def logistic_residual(curve: Callable[[Tensor], Tensor], time: Tensor, growth: Tensor | float) -> Tensor:
    """dP/dt - rP(1 - P) of Eq. 24-25, by automatic differentiation of an element-wise `curve`."""
    time = time.detach().requires_grad_()
    probability = curve(time)
    (slope,) = torch.autograd.grad(probability.sum(), time, create_graph=True)
    return slope - growth * probability * (1 - probability)


def neighbour_matrix(graph: pd.DataFrame, vocabulary: Vocabulary) -> csr_array:
    """The A of Eq. 12: row X holds the weights of X's parents and children, scaled to sum to 1."""
    edges = edges_of(graph)
    source, target = (vocabulary.encode_skills(edges[end]) for end in ("source", "target"))
    strength = edge_weights(edges).to_numpy(float)
    usable = (source != UNKNOWN) & (target != UNKNOWN) & (source != target) & (strength > 0)
    directed = coo_array((strength[usable], (source[usable], target[usable])), (vocabulary.skill_codes,) * 2)
    linked = (directed + directed.T).tocoo()
    return csr_array((linked.data / linked.sum(axis=1)[linked.row], linked.coords), linked.shape)


class TlpktPinnNetwork(LpktNetwork):
    settings: TlpktPinnSettings

    def __init__(self, settings: TlpktPinnSettings, vocabulary: Vocabulary) -> None:
        super().__init__(settings, vocabulary)
        self.neighbours = csr_array((self.skill_codes,) * 2)
        self.share_logit = nn.Parameter(torch.tensor(-1.0))
        self.growth_above_floor = nn.Parameter(torch.tensor(-2.0))

    @property
    def share(self) -> Tensor:
        """How much of its neighbours' state a skill reads."""
        return self.share_logit.sigmoid()

    @property
    def growth(self) -> Tensor:
        return self.settings.growth_floor + functional.softplus(self.growth_above_floor)

    def read_weights(self, layout: FoldedRows, q: Tensor, everywhere: np.ndarray, besides: csr_array) -> Tensor:
        """Eq. 11-12 together: q(I + aA)."""
        if not self.neighbours.nnz:
            return q
        return q + self.share * self.tensor(layout.per_row(everywhere @ self.neighbours, besides @ self.neighbours))

    def readable(self, knowledge: Tensor) -> Tensor:
        return knowledge + self.share * self.tensor(self.neighbours @ knowledge.cpu().numpy())

    def physics_loss(self, logits: Tensor, change: Tensor, early: np.ndarray) -> Tensor:
        """Eq. 25. In one unit of time the state moves linearly from before a step to after it, and so do the logits."""
        start, change = (embed(part.flatten(0, 1), np.flatnonzero(early.T)) for part in (logits, change))
        rise = (change @ self.head.weight[:, self.settings.item_size :].T).to(start.dtype)

        def curve(time: Tensor) -> Tensor:
            return probability(start.addcmul(rise, time[:, None]))

        # One random time per step estimates the integral without bias.
        return logistic_residual(curve, torch.rand_like(start[:, 0]), self.growth).square().sum()

    def ability_loss(self, probabilities: Tensor, labelled: np.ndarray, ability: np.ndarray) -> Tensor:
        """Eq. 26 for each window, weighted by its answers. An unknown ability adds nothing."""
        counts = labelled.sum(axis=1)
        mean = (probabilities * self.tensor(labelled / np.maximum(counts, 1)[:, None])).sum(dim=1)
        weights = self.tensor(np.where(np.isnan(ability), 0.0, counts))
        return (weights * (mean - self.tensor(np.nan_to_num(ability))).square()).sum()


class TlpktPinn(FoldedModel[TlpktPinnSettings, TlpktPinnNetwork]):
    paper = "Lu et al. (2025), Deep Knowledge Tracing Integrating Temporal Causal Inference and PINN"
    reads = ("items", "skills", "timestamps", "durations")
    settings_type = TlpktPinnSettings
    search_space = Lpkt.search_space | {
        "physics_weight": Range(0.01, 1.0, log=True),
        "ability_weight": Range(0.01, 1.0, log=True),
    }
    ablations: ClassVar[dict[str, Ablation]] = {
        "lpkt-pinn": Ablation("the graph", {"use_graph": False}),
        "shuffled-graph": Ablation("the graph's choice of skills", {"shuffle_graph": True}),
        "tlpkt-pinn-ability": Ablation("the ability loss", {"ability_weight": 0}),
        "tlpkt": Ablation("the physics loss", {"physics_weight": 0}),
        "tlpkt-1": Ablation("the pair of added losses", {"physics_weight": 0, "ability_weight": 0}),
        "lpkt": Ablation("all that is added to LPKT", model="lpkt"),
    }

    def build(self) -> TlpktPinnNetwork:
        return TlpktPinnNetwork(self.settings, self.vocabulary)

    def objective(self, training: Histories, inputs: Inputs) -> Callable[[Windows], Losses]:
        """Eq. 27."""
        settings, network = self.settings, self.network
        if inputs.graph is not None:
            network.neighbours = neighbour_matrix(inputs.graph, self.vocabulary)
            if settings.shuffle_graph:
                rng = np.random.default_rng(self.run.seed)
                order = np.append(UNKNOWN, 1 + rng.permutation(len(self.vocabulary.skills)))
                network.neighbours = network.neighbours[order][:, order]
        if inputs.ability is not None:
            ability = inputs.ability.set_index("student")["ability"].reindex(training.students).to_numpy(float)

        def losses(windows: Windows) -> Losses:
            batch, labels = windows.batch(), windows.labels()
            early = (windows.progress() < settings.physics_share) & (batch.correct != BLANK)
            has_physics = bool(settings.physics_weight and early.any())
            trace = network.trace(batch, network.start(len(batch.lengths)), read_after=has_physics)
            terms = {"answers": cross_entropy(trace.probabilities, labels)}
            if trace.change is not None:
                terms["physics"] = settings.physics_weight * network.physics_loss(trace.logits, trace.change, early)
            if inputs.ability is not None:
                gap = network.ability_loss(trace.probabilities, labels != BLANK, ability[windows.student])
                terms["ability"] = settings.ability_weight * gap
            return terms

        return losses

    def fit(self, training: Histories, validation: Histories, inputs: Inputs) -> dict[str, Any]:
        figures = super().fit(training, validation, inputs)
        figures["linked_pairs"] = self.network.neighbours.nnz // 2
        if self.network.neighbours.nnz:
            figures["neighbour_share"] = self.network.share.item()
        if self.settings.physics_weight:
            figures["growth_rate"] = self.network.growth.item()
        return figures

    def state_dict(self) -> dict[str, np.ndarray]:
        linked = self.network.neighbours.tocoo()
        return super().state_dict() | {"graph.pairs": np.array(linked.coords), "graph.weights": linked.data}

    def load_state_dict(self, arrays: dict[str, np.ndarray]) -> None:
        entries = arrays["graph.weights"], tuple(arrays["graph.pairs"])
        self.network.neighbours = csr_array(entries, self.network.neighbours.shape)
        super().load_state_dict({name: array for name, array in arrays.items() if not name.startswith("graph.")})
