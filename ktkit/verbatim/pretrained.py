"""Loading a model from the Hugging Face hub or a folder, and running it on many short inputs."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ktkit.artifacts.hashing import hash_bytes
from ktkit.errors import InputError, import_extra
from ktkit.progress import track

MAX_TOKENS = 256
# A CPU gains nothing from larger batches, and small ones have less padding and share out evenly.
TOKENS_AT_ONCE_ON_CPU, TOKENS_AT_ONCE = 400, 4000


class Pretrained:
    """`kind` is the class of transformers that loads it, and `mend` says what to do if that fails."""

    def __init__(self, name: str, kind: str, noun: str, mend: str) -> None:
        transformers = import_extra("transformers", "text", f"The {noun} {name}")
        transformers.logging.disable_progress_bar()
        transformers.logging.set_verbosity_error()
        try:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            self.model = getattr(transformers, kind).from_pretrained(
                name, trust_remote_code=False, use_safetensors=True, dtype="float32"
            )
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot load the {noun} {name}: {str(error).splitlines()[0][:200]} {mend}") from None
        self.model.eval().requires_grad_(False)
        # Tells whether the name still stands for the same weights.
        self.digest = hash_bytes(self.model.get_input_embeddings().weight[::16].numpy().tobytes())
        # Folds, and the steps of one command, ask about the same texts.
        self.known: dict[Any, np.ndarray] = {}

    def outputs[T: Hashable](
        self, inputs: Sequence[T], read: Callable[[Any, Any], Any], jobs: int, doing: str
    ) -> np.ndarray:
        """A row for each text or pair of texts. `read` takes it from the model's output and the attention mask."""
        import torch  # the paper's expert has no use for it

        from ktkit.verbatim.threads import side_by_side

        def run(rows: np.ndarray) -> None:
            batch = self.tokenizer.pad({key: [own[row] for row in rows] for key, own in tokens.items()})
            batch = batch.convert_to_tensors("pt").to(device)
            with torch.inference_mode():
                found = read(self.model(**batch), batch["attention_mask"]).cpu().numpy()
            self.known.update(zip((new[row] for row in rows), found, strict=True))
            advance(len(rows))

        if new := [own for own in dict.fromkeys(inputs) if own not in self.known]:
            tokens, device = self.tokenizer(new, truncation=True, max_length=MAX_TOKENS), self.model.device
            size = TOKENS_AT_ONCE_ON_CPU if device.type == "cpu" else TOKENS_AT_ONCE
            with track(doing, len(new)) as advance:
                side_by_side(run, _batches(list(map(len, tokens["input_ids"])), size), jobs, device)
        return np.array([self.known[own] for own in inputs], dtype=float)


def _batches(lengths: list[int], tokens: int) -> list[np.ndarray]:
    """Inputs of like length, so that little is padding."""
    order = np.argsort(lengths, kind="stable")
    number = np.cumsum(np.array(lengths)[order]) // tokens
    return np.split(order, np.flatnonzero(np.diff(number)) + 1)
