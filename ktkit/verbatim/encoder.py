"""A pretrained encoder, and its word vectors."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ktkit.artifacts.hashing import hash_bytes
from ktkit.errors import InputError, import_extra

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MAX_TOKENS = 256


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
