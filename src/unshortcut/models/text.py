"""Any Hugging Face text classifier, and how its texts are joined and tokenised."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import torch
from tokenizers.processors import TemplateProcessing
from torch import Tensor
from transformers import AutoModelForSequenceClassification, AutoTokenizer, PreTrainedTokenizerFast

from unshortcut.core.console import progress
from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.core.settings import Framing, ModelChoice, Schedule
from unshortcut.data.cells import digest_of_cells
from unshortcut.models import hub
from unshortcut.models.classifier import SMALL_MODEL_PARAMETERS, Classifier, Inputs
from unshortcut.models.deberta import share_position_terms
from unshortcut.models.encoded import Encoded, Subset, predict_logits
from unshortcut.models.speed import first_token_only_in_last_layer
from unshortcut.runs import cache
from unshortcut.runs.arrays import Arrays
from unshortcut.tasks.targets import OneOf

_SETTINGS = ("model_max_length", "model_input_names", "padding_side", "truncation_side", "split_special_tokens")
_NO_LIMIT = 10**6
_CHUNK_ROWS = 4096
_ROWS_TO_SCALE_BY = 64
_SPREAD_OF_NEW_LOGITS = 0.2
_LARGEST_SCALE = 10


def as_pair(tokenizer: Any, inputs: Sequence[Sequence[str]]) -> Sequence[Sequence[str]]:
    """Of more than two columns, all but the last are joined by the separator token."""
    if len(inputs) <= 2:
        return inputs
    return [list(map(f" {_separator(tokenizer)} ".join, zip(*inputs[:-1], strict=True))), inputs[-1]]


def call_for(tokenizer: Any, columns: Sequence[str]) -> str:
    """What `as_pair` does, as Python for whoever serves the model."""
    first, last = (", ".join(f"row[{name!r}]" for name in part) for part in (columns[:-1], columns[-1:]))
    joined = f"{f' {_separator(tokenizer)} '!r}.join([{first}])" if len(columns) > 2 else first
    return f"tokenizer({', '.join(filter(None, [joined, last]))}, truncation=True)"


def chat_template_of_pairs(tokenizer: Any) -> str:
    """One that gives the tokens of a pair: the last message is the second text, and all before it the first."""
    separator = _separator(tokenizer)
    before, between, after = (json.dumps("".join(each)) for each in _around_texts(tokenizer, separator, separator))
    prompt, answer = 'messages[:-1] | map(attribute="content") | join("\\n\\n")', "messages[-1].content"
    return "{{ " + " ~ ".join([before, prompt, between, answer, after]) + " }}"


def with_separator(tokenizer: Any) -> Any:
    """A tokenizer that marks where the first text ends, also once it is saved. Single texts keep their tokens.

    One that is written in Python has no saved template to hold the mark, and is returned as it is.
    """
    if not tokenizer.is_fast:
        return tokenizer
    separator = _separator(tokenizer)
    before, between, after = _around_texts(tokenizer, separator, separator)
    if between:
        return tokenizer
    start, _, end = _around_texts(tokenizer, separator)
    return _with_templates(tokenizer, [*start, "$A", *end], [*before, "$A", separator], ["$B", *after])


def framed(tokenizer: Any, framing: Framing) -> Any:
    """A tokenizer that swaps a pair or adds the hypothesis by itself, so the saved model is called as any other."""
    if not (framing.swapped or framing.hypothesis):
        return tokenizer
    before, between, after = _around_texts(tokenizer, "a", "b")
    premise, hypothesis = ("$B", "$A") if framing.swapped else ("$A", "$B")
    single = [*before, "$A", *after]
    if framing.hypothesis:
        single = [*before, "$A", *between, *_of_second_text([*tokenizer.tokenize(framing.hypothesis), *after])]
    return _with_templates(tokenizer, single, [*before, premise, *between], [hypothesis, *after])


def as_general(tokenizer: Any) -> Any:
    """In the general class, since the others rebuild their template and their normaliser whenever they are loaded."""
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer.backend_tokenizer,
        chat_template=tokenizer.chat_template,
        **tokenizer.special_tokens_map,
        **{name: getattr(tokenizer, name) for name in _SETTINGS},
    )


def _with_templates(tokenizer: Any, single: list[str], first: list[str], second: list[str]) -> Any:
    general = as_general(tokenizer)
    marks = sorted({each.removesuffix(":1") for each in (*single, *first, *second)} - {"$A", "$B"})
    general.backend_tokenizer.post_processor = TemplateProcessing(
        single=single,
        pair=[*first, *_of_second_text(second)],
        special_tokens=[(mark, tokenizer.convert_tokens_to_ids(mark)) for mark in marks],
    )
    return general


def _of_second_text(pieces: list[str]) -> list[str]:
    return [f"{piece}:1" for piece in pieces]


def _separator(tokenizer: Any) -> str:
    return tokenizer.sep_token or tokenizer.eos_token or tokenizer.pad_token


def _around_texts(tokenizer: Any, *texts: str) -> tuple[list[str], list[str], list[str]]:
    """The tokens that the tokenizer adds before, between and after the texts."""
    encoded = tokenizer(*texts, return_special_tokens_mask=True)
    tokens, is_added = encoded.tokens(), encoded["special_tokens_mask"]
    own = [at for at, added in enumerate(is_added) if not added]
    between = [tokens[at] for at in range(own[0], own[-1]) if is_added[at]]
    return tokens[: own[0]], between, tokens[own[-1] + 1 :]


class TextClassifier(Classifier):
    auto_class = AutoModelForSequenceClassification

    def __init__(self, choice: ModelChoice, *, seed: int = 0, only_asked: bool = False) -> None:
        if choice.freeze or choice.image_size:
            raise InputError(f"{flag('--freeze')} and {flag('--image-size')} are for pictures, and this input is text.")
        super().__init__(choice, seed=seed, only_asked=only_asked)
        self.preprocessor = load_tokenizer(choice.name, getattr(self.config.get_text_config(), "pad_token_id", None))
        self._agree_on_padding()
        # XLNet's head reads the last position, whether or not it is padding.
        if getattr(getattr(self.network, "sequence_summary", None), "summary_type", None) == "last":
            self.preprocessor.padding_side = "left"
        longest = longest_input(self.network, self.preprocessor)
        if choice.max_length and choice.max_length > longest:
            raise InputError(f"{choice.name} reads at most {longest} tokens. Lower {flag('--max-length')}.")
        # The exported tokenizer then cuts a text exactly where training did.
        self.preprocessor.model_max_length = choice.max_length or (longest if longest < _NO_LIMIT else 512)

    @property
    def resolved_choice(self) -> ModelChoice:
        return replace(self.choice, max_length=self.preprocessor.model_max_length)

    @property
    def usual_schedule(self) -> Schedule:
        """A single text is far from entailment, so the model has more to learn. Its embeddings hardly count."""
        framing = self.choice.framing
        if (
            framing
            and framing.hypothesis
            and self.network.num_parameters(exclude_embeddings=True) < SMALL_MODEL_PARAMETERS
        ):
            return replace(super().usual_schedule, learning_rate=1e-4)
        return super().usual_schedule

    def encode(self, inputs: Inputs, device: torch.device, *, keep: bool = True, swap: bool = False) -> Encoded:
        if swap:
            first, second = inputs
            return EitherOrder(self.encode([[*first, *second], [*second, *first]], device, keep=keep))
        if not keep:
            return self._tokens(tokenize(self.preprocessor, inputs))
        entry = cache.entry("tokens", self.preprocessing(), digest_of_cells(inputs))
        return self._tokens(cache.cached(entry, lambda: tokenize(self.preprocessor, inputs)))

    def count_truncated(self, inputs: Inputs, device: torch.device) -> int:
        return self.encode(inputs, device).truncated

    def describe_inputs(self, columns: Sequence[str]) -> None:
        if len(columns) > 2:
            self.config.call_the_tokenizer_as = call_for(self.preprocessor, columns)

    def fit_head_to(self, classes: Sequence[str], problem_type: str | None = OneOf.problem_type) -> None:
        framing, old = self.choice.framing, self.head
        if framing is None:
            super().fit_head_to(classes, problem_type)
            return
        mixing = torch.tensor(framing.weights).to(old.weight)
        weight, bias = mixing @ old.weight, mixing @ old.bias + torch.tensor(framing.biases)
        self._name_outputs(classes, problem_type)
        self.head.load_state_dict({"weight": weight, "bias": bias})
        self.has_new_head = self.is_trained = False
        self.preprocessor = framed(self.preprocessor, framing)

    def separate_pairs(self) -> None:
        self.preprocessor = with_separator(self.preprocessor)

    def scale_new_head(self, encoded: Encoded, device: torch.device) -> None:
        """Enlarge a new head until its logits vary from row to row, and centre them.

        The pooled state of a sentence encoder can be almost constant. Behind a head of the usual size the encoder then
        barely moves the logits, and a short run, above all a debiased one, ends before it has learned anything.
        """
        if not self.has_new_head:
            return
        sample = Subset(encoded, np.random.default_rng(0).permutation(len(encoded))[:_ROWS_TO_SCALE_BY])
        logits = predict_logits(self.network, sample, device)
        scale = float(np.clip(_SPREAD_OF_NEW_LOGITS / max(logits.std(axis=0).mean(), 1e-9), 1, _LARGEST_SCALE))
        with torch.no_grad():
            self.head.weight *= scale
            if self.head.bias is not None:
                self.head.bias.sub_(torch.tensor(logits.mean(axis=0), device=device)).mul_(scale)

    def batch_of(self, inputs: Inputs) -> dict[str, Tensor]:
        return text_batch(self.preprocessor, inputs)

    def example_batch(self) -> dict[str, Tensor]:
        return self.batch_of([["a", "a b", "a b c d e"]])

    def preprocessing(self) -> str:
        tokenizer = self.preprocessor
        sample = [tokenizer("Naïve CASE, 12 3!", *other, truncation=True).data for other in ([], ["x  y"])]
        if tokenizer.is_fast:
            parts = tokenizer.backend_tokenizer.normalizer, tokenizer.backend_tokenizer.model
            rules = [part.__getstate__() for part in parts if part]
        else:
            rules = sorted(tokenizer.get_vocab().items())
        limit = tokenizer.model_max_length, tokenizer.truncation_side
        return cache.digest(rules, tokenizer.get_added_vocab(), sample, *limit)

    def _agree_on_padding(self) -> None:
        """A decoder reads its score from the last token that is not its config's padding token.

        So the config of a model that is only asked must stay as it is. If it names no token, rows cannot be padded.
        """
        config, self._can_pad = self.config.get_text_config(), True
        number = getattr(config, "pad_token_id", None)
        if not self.only_asked:
            self.config.pad_token_id = config.pad_token_id = self.preprocessor.pad_token_id
        elif isinstance(number, int) and 0 <= number < len(self.preprocessor):
            self.preprocessor.pad_token_id = number
        else:
            self._can_pad = False

    def _tokens(self, arrays: Arrays) -> "Tokens":
        tokens = Tokens(arrays, self.preprocessor)
        tokens.can_share_a_batch = self._can_pad
        return tokens

    def _load_network(self) -> None:
        super()._load_network()
        first_token_only_in_last_layer(self.network)
        share_position_terms(self.network)


def longest_input(network: Any, tokenizer: Any) -> int:
    """In tokens. Many tokenizers do not know their network's limit, and some networks have none."""
    positions = getattr(network.config.get_text_config(), "max_position_embeddings", None) or 0
    # RoBERTa and its kin count positions from just after the padding token's number.
    padding = getattr(getattr(network.base_model, "embeddings", None), "padding_idx", None)
    limit = _NO_LIMIT if positions <= 0 else positions - (0 if padding is None else padding + 1)
    return min(tokenizer.model_max_length, limit)


def load_tokenizer(name: str, models_padding: int | None = None) -> Any:
    """One without a padding token gets the model's, if that is no ordinary word, and otherwise its end token."""
    # Padding on the left would shift a row's positions, so that its outputs depended on the other rows in its batch.
    tokenizer = hub.load(AutoTokenizer, name, padding_side="right")
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise InputError(f"The model {name!r} has no tokenizer files. Save its tokenizer into the same folder.")
    if tokenizer.pad_token is None:
        own = tokenizer.added_tokens_decoder.get(models_padding)
        tokenizer.pad_token = own or tokenizer.eos_token or tokenizer.unk_token
    return tokenizer


def text_batch(tokenizer: Any, inputs: Inputs) -> dict[str, Tensor]:
    return dict(
        tokenizer(
            *as_pair(tokenizer, inputs), padding=True, truncation=True, return_attention_mask=True, return_tensors="pt"
        )
    )


def tokenize(tokenizer: Any, inputs: Inputs, **options: Any) -> Arrays:
    """All rows' tokens end to end, with each row's length and whether it was cut short."""
    parts: dict[str, list[np.ndarray]] = {"lengths": [], "truncated": []}
    inputs = as_pair(tokenizer, inputs)
    with hub.quiet(), progress("Tokenising", len(inputs[0])) as advance:
        for start in range(0, len(inputs[0]), _CHUNK_ROWS):
            columns = [list(column[start : start + _CHUNK_ROWS]) for column in inputs]
            encoded = tokenizer(*columns, truncation=True, return_attention_mask=False, **options)
            lengths = np.array([len(ids) for ids in encoded["input_ids"]])
            for name, rows in encoded.items():
                parts.setdefault(name, []).append(np.fromiter(chain.from_iterable(rows), dtype=np.int32))
            full = np.flatnonzero(lengths == tokenizer.model_max_length)
            texts = [[column[row] for row in full] for column in columns]
            uncut = tokenizer(*texts, **options)["input_ids"] if len(full) else []
            is_cut = np.zeros(len(lengths), dtype=bool)
            is_cut[full] = [len(ids) > tokenizer.model_max_length for ids in uncut]
            parts["truncated"].append(is_cut)
            parts["lengths"].append(lengths)
            advance(len(lengths))
    return {name: np.concatenate(arrays) for name, arrays in parts.items()}


class Tokens(Encoded):
    def __init__(self, arrays: Arrays, tokenizer: Any) -> None:
        self.lengths = arrays["lengths"]
        self.truncated = int(arrays["truncated"].sum())
        self._starts = self.lengths.cumsum() - self.lengths
        self._fields = {name: array for name, array in arrays.items() if name not in ("lengths", "truncated")}
        self._padding = {"input_ids": tokenizer.pad_token_id, "token_type_ids": tokenizer.pad_token_type_id}
        self._pads_left = tokenizer.padding_side == "left"

    def ids(self, row: int) -> np.ndarray:
        return self._fields["input_ids"][self._starts[row] : self._starts[row] + self.lengths[row]]

    def batch(self, rows: np.ndarray, draws: np.ndarray | None = None) -> dict[str, Tensor]:
        lengths = self.lengths[rows, None]
        mask = np.arange(max(lengths.max(), 1)) < lengths
        if self._pads_left:
            mask = mask[:, ::-1]
        positions = (self._starts[rows, None] + mask.cumsum(axis=1) - 1)[mask]
        batch = {"attention_mask": mask.astype(np.int64)}
        for name, tokens in self._fields.items():
            batch[name] = np.full(mask.shape, self._padding.get(name) or 0, dtype=np.int64)
            batch[name][mask] = tokens[positions]
        return {name: torch.from_numpy(array) for name, array in batch.items()}


class EitherOrder(Encoded):
    """Pairs that were encoded as they are and then again swapped. Training draws one of the two each epoch."""

    def __init__(self, both: Encoded) -> None:
        self._both = both
        self.lengths = both.lengths[: len(both) // 2]
        self.truncated = both.truncated // 2

    def batch(self, rows: np.ndarray, draws: np.ndarray | None = None) -> dict[str, Tensor]:
        return self._both.batch(rows if draws is None else rows + draws % 2 * len(self))
