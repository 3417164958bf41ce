"""Made-up marked texts, and pretrained models that need no download."""

import numpy as np
import pandas as pd

WORDS = ["cell", "wall", "water", "moves", "through", "salt", "membrane", "slowly", "energy", "pump"]


def marked_texts(count=90):
    rng, level = np.random.default_rng(0), np.arange(count) % 3
    texts = [" ".join(rng.choice(WORDS[3 * own : 3 * own + 4], rng.integers(4, 20))) for own in level]
    return pd.DataFrame({"text": texts, "level": level})


def _sizes(folder, width):
    """Saves a tokenizer, and gives the sizes of a model for it."""
    from transformers import BertTokenizer

    names = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    BertTokenizer(vocab={name: code for code, name in enumerate(names)}).save_pretrained(folder)
    sizes = {"hidden_size": width, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 2 * width}
    return sizes | {"vocab_size": len(names), "max_position_embeddings": 256}


def tiny_encoder(folder, width=32):
    from transformers import BertConfig, BertModel

    BertModel(BertConfig(**_sizes(folder, width))).save_pretrained(folder)
    return str(folder)


def tiny_entailment(folder, width=8):
    from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

    config = DebertaV2Config(
        **_sizes(folder, width),
        id2label=dict(enumerate(["entailment", "neutral", "contradiction"])),
        pooler_hidden_size=width,
        initializer_range=0.5,
        relative_attention=True,
        position_buckets=16,
        pos_att_type=["p2c", "c2p"],
        share_att_key=True,
    )
    DebertaV2ForSequenceClassification(config).save_pretrained(folder)
    return str(folder)
