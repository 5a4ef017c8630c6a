"""What a pretrained model makes of words and of pictures. Only an audit that asks for it imports this, and torch."""

from collections.abc import Sequence

import numpy as np
from sklearn.preprocessing import normalize
from torch import Tensor
from transformers import AutoModel

from unshortcut.models import hub, new_classifier
from unshortcut.models.encoded import map_rows
from unshortcut.models.text import Tokens, load_tokenizer, tokenize
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.tasks.examples import Examples


def meanings(texts: Sequence[str], config: ShortcutConfig) -> np.ndarray:
    """A unit vector for each text: the mean of its tokens' last states, as sentence encoders are trained to give."""
    tokenizer, network = load_tokenizer(config.model.name), hub.load_weights(AutoModel, config.model.name)
    encoder = network.get_encoder() if network.config.is_encoder_decoder else network

    def read(batch: dict[str, Tensor]) -> Tensor:
        return (encoder(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(dim=1)

    tokens = Tokens(tokenize(tokenizer, [texts]), tokenizer)
    return normalize(map_rows(encoder, tokens, config.device, read, "Reading the words' meanings"))


def picture_features(data: Examples, config: ShortcutConfig) -> np.ndarray:
    """Those that `train --freeze` uses, and from the same cache."""
    classifier = new_classifier(config.model, data.schema.modality, data.classes, seed=0)
    return classifier.encode(data.inputs, config.device).batch(np.arange(len(data)))["features"].numpy()
