"""A separator between the two texts of a pair, for tokenizers that run them together, as GPT-2's does."""

from typing import Any

from tokenizers.processors import TemplateProcessing
from transformers import PreTrainedTokenizerFast

_SETTINGS = ("model_max_length", "model_input_names", "padding_side", "truncation_side", "split_special_tokens")


def with_separator(tokenizer: Any) -> Any:
    """A tokenizer that marks where the first text ends, also once it is saved. Single texts keep their tokens.

    One that is written in Python has no saved template to hold the mark, and is returned as it is.
    """
    if not tokenizer.is_fast:
        return tokenizer
    separator = tokenizer.sep_token or tokenizer.eos_token or tokenizer.pad_token
    before, between, after = _around_texts(tokenizer, separator, separator)
    if between:
        return tokenizer
    start, _, end = _around_texts(tokenizer, separator)
    # The general class, since some others, such as GPT-NeoX's, replace the template whenever they are loaded.
    separating = PreTrainedTokenizerFast(
        tokenizer_object=tokenizer.backend_tokenizer,
        **tokenizer.special_tokens_map,
        **{name: getattr(tokenizer, name) for name in _SETTINGS},
    )
    marks = sorted({*before, *after, *start, *end, separator})
    separating.backend_tokenizer.post_processor = TemplateProcessing(
        single=[*start, "$A", *end],
        pair=[*before, "$A", separator, "$B:1", *(f"{mark}:1" for mark in after)],
        special_tokens=[(mark, tokenizer.convert_tokens_to_ids(mark)) for mark in marks],
    )
    return separating


def _around_texts(tokenizer: Any, *texts: str) -> tuple[list[str], list[str], list[str]]:
    """The tokens that the tokenizer adds before, between and after the texts."""
    encoded = tokenizer(*texts, return_special_tokens_mask=True)
    tokens, is_added = encoded.tokens(), encoded["special_tokens_mask"]
    own = [at for at, added in enumerate(is_added) if not added]
    between = [tokens[at] for at in range(own[0], own[-1]) if is_added[at]]
    return tokens[: own[0]], between, tokens[own[-1] + 1 :]
