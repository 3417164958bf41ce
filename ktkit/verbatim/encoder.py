"""A pretrained encoder: its word vectors, and a copy that is fine-tuned to tell levels."""

import copy
import re
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from joblib import Parallel, delayed
from torch import Tensor, nn

from ktkit.artifacts.hashing import hash_bytes
from ktkit.errors import InputError, import_extra
from ktkit.fitting.devices import fast_products, has_fast_bfloat16, threads, to_device
from ktkit.fitting.loop import TrainingSettings, fit_network
from ktkit.progress import track

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MAX_TOKENS, TUNED_LAYERS = 256, 6


class Encoder:
    def __init__(self, name: str) -> None:
        transformers = import_extra("transformers", "text", f"The encoder {name}")
        transformers.logging.disable_progress_bar()
        try:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            self.model = transformers.AutoModel.from_pretrained(name, trust_remote_code=False, use_safetensors=True)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot load the encoder {name}: {str(error).splitlines()[0][:200]} "
                "Name another, or a folder, with --encoder, or train without one with --encoder ''."
            ) from None
        self.model = self.model.float().eval().requires_grad_(False)

    @cached_property
    def digest(self) -> str:
        """Tells whether the name still stands for the same weights."""
        return hash_bytes(self.model.get_input_embeddings().weight[::16].numpy().tobytes())

    def tokens(self, texts: Sequence[str]) -> list[list[int]]:
        return self.tokenizer(list(texts), truncation=True, max_length=MAX_TOKENS)["input_ids"]

    def word_vectors(self, words: list[str]) -> np.ndarray:
        table = self.model.get_input_embeddings().weight.numpy()
        pieces = self.tokenizer(words, add_special_tokens=False, truncation=True, max_length=16)["input_ids"]
        return np.array([table[own].sum(axis=0) for own in pieces])


class TunedEncoder(nn.Module):
    """Gives a text's level as a number with mean 0 and spread 1."""

    def __init__(self, encoder: Encoder, device: torch.device) -> None:
        super().__init__()
        self.model, self.device = copy.deepcopy(encoder.model), device
        layers = {
            name: int(found[1]) for name, _ in self.named_parameters() if (found := re.search(r"layers?\.(\d+)", name))
        }
        for name, weight in self.named_parameters():
            weight.requires_grad = name in layers and layers[name] > max(layers.values()) - TUNED_LAYERS
        for part in self.model.modules():
            if isinstance(part, nn.Dropout):
                part.p = 0  # On a CPU, drawing the masks would take a third of the time.
        self.head = nn.Linear(self.model.config.hidden_size, 1)
        self.to(device).eval()

    def forward(self, tokens: Sequence[list[int]]) -> Tensor:
        padded = nn.utils.rnn.pad_sequence(list(map(torch.tensor, tokens)), True, -1)
        padded = to_device(padded.numpy(), self.device)
        present = padded >= 0
        states = self.model(input_ids=padded.clamp(min=0), attention_mask=present).last_hidden_state.float()
        pooled = (states * present[..., None]).sum(dim=1) / present.sum(dim=1, keepdim=True)
        return (pooled * self.head.weight.float()).sum(dim=-1) + self.head.bias

    def tune(self, tokens: list[list[int]], targets: np.ndarray, settings: TrainingSettings, seed: int) -> None:
        def loss(rows: np.ndarray) -> Tensor:
            with fast_products(self.device):
                scores = self([tokens[row] for row in rows])
            return ((scores - to_device(targets[rows], self.device, torch.float32)) ** 2).sum()

        shuffle = partial(shuffled_texts, np.array(list(map(len, tokens))), settings.batch_size)
        fit_network(self, loss, None, shuffle, settings, seed, "Tuning the encoder")

    def scores(self, tokens: list[list[int]], jobs: int) -> np.ndarray:
        """One text at a time, so that no rounding depends on the others."""
        network = copy.deepcopy(self).to(torch.bfloat16) if has_fast_bfloat16(self.device) else self

        def score(own: list[int]) -> float:
            with torch.inference_mode(), threads(1):
                advance(1)
                return network([own]).item()

        with track("Encoding", len(tokens)) as advance, threads(1):
            return np.array(Parallel(jobs, backend="threading")(map(delayed(score), tokens)))

    def arrays(self) -> dict[str, Any]:
        """The tuned weights alone, in half precision."""
        return {
            name: weight.detach().cpu().half().numpy()
            for name, weight in self.named_parameters()
            if weight.requires_grad
        }

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        for name, weight in self.named_parameters():
            if weight.requires_grad:
                weight.data.copy_(torch.as_tensor(arrays[name]))


def shuffled_texts(lengths: np.ndarray, batch_size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """One pass, in batches of texts of roughly like length."""
    order = np.argsort(lengths * rng.uniform(0.75, 1.33, len(lengths)))
    batches = np.array_split(order, -(-len(order) // batch_size))
    return [batches[number] for number in rng.permutation(len(batches))]
