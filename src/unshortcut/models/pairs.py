"""Where one text ends and the next begins. A tokenizer takes at most two, and GPT-2's runs those together."""

import json
from collections.abc import Sequence
from typing import Any

from tokenizers.processors import TemplateProcessing
from transformers import PreTrainedTokenizerFast

_SETTINGS = ("model_max_length", "model_input_names", "padding_side", "truncation_side", "split_special_tokens")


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


def _separator(tokenizer: Any) -> str:
    return tokenizer.sep_token or tokenizer.eos_token or tokenizer.pad_token


def _around_texts(tokenizer: Any, *texts: str) -> tuple[list[str], list[str], list[str]]:
    """The tokens that the tokenizer adds before, between and after the texts."""
    encoded = tokenizer(*texts, return_special_tokens_mask=True)
    tokens, is_added = encoded.tokens(), encoded["special_tokens_mask"]
    own = [at for at, added in enumerate(is_added) if not added]
    between = [tokens[at] for at in range(own[0], own[-1]) if is_added[at]]
    return tokens[: own[0]], between, tokens[own[-1] + 1 :]
