"""Conversations, and the prompt that a row's answers have in common."""

import json
import os
import re
from collections.abc import Sequence
from typing import Any

from unshortcut.data import names
from unshortcut.data.cells import unpacked

Message = dict[str, str]
_ROLES = {"human": "user", "gpt": "assistant"}
_TURN_OF_THE_ASSISTANT = "\n\nAssistant:"


class Chat(str):
    """The text of some messages. A model with a chat template reads the `messages` themselves."""

    messages: list[Message]

    @classmethod
    def of(cls, messages: list[Message]) -> "Chat":
        chat = cls("\n\n".join(message["content"] for message in messages))
        chat.messages = messages
        return chat


def messages_in(cell: Any) -> list[Message] | None:
    """With `role` and `content`, or ShareGPT's `from` and `value`. None if the cell is no conversation."""
    found = unpacked(cell)
    messages = [found] if isinstance(found, dict) else found
    if not (isinstance(messages, list) and messages and all(isinstance(each, dict) for each in messages)):
        return None
    roles = [each.get("role", each.get("from")) for each in messages]
    if not all(isinstance(role, str) for role in roles):
        return None
    return [
        {"role": _ROLES.get(role, role), "content": _text_of(each)} for role, each in zip(roles, messages, strict=True)
    ]


def shared_turns(conversations: Sequence[list[Message]]) -> tuple[list[Message], list[str]]:
    """The messages with which all begin, and the text of the rest of each. The last message is always an answer."""
    first, most = conversations[0], min(map(len, conversations)) - 1
    shared = next((at for at in range(most) if any(each[at] != first[at] for each in conversations)), most)
    return first[:shared], [str(Chat.of(each[shared:])) for each in conversations]


def shared_opening(texts: Sequence[str]) -> tuple[str, list[str]]:
    """The whole words with which all begin, and the rest of each. A transcript's ends with "Assistant:"."""
    opening = os.path.commonprefix(list(texts))
    if _TURN_OF_THE_ASSISTANT in opening:
        end = opening.rindex(_TURN_OF_THE_ASSISTANT) + len(_TURN_OF_THE_ASSISTANT)
    else:
        end = len(re.sub(r"(?<!\w)[a-zA-Z\d]+$", "", opening))
    return opening[:end].strip(), [text[end:].strip() for text in texts]


def _text_of(message: dict[str, Any]) -> str:
    """What it says, which may be a list of parts as in [{"type": "text", "text": "…"}], and the tools that it calls."""
    content = message.get("content", message.get("value"))
    if isinstance(content, str) or not isinstance(parts := unpacked(content), list):
        parts = [content]
    calls = unpacked(message.get("tool_calls"))
    parts = [*parts, *(calls if isinstance(calls, list) else []), message.get("function_call")]
    return "\n".join(filter(None, map(_text_of_part, parts)))


def _text_of_part(part: Any) -> str:
    if not isinstance(part, dict):
        return names.as_text(part)
    call = part.get("function") or part
    if not call.get("name"):
        return names.as_text(part.get("text"))
    arguments = call.get("arguments", call.get("input"))
    spelled = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False, default=str)
    return f"{call['name']}({spelled})"


def turns_of_transcript(prompt: str, answer: str) -> list[Message] | None:
    """The messages of "Human: …\\n\\nAssistant: …", with the answer, which may go on for more turns. Otherwise None."""
    if not (prompt or answer).lstrip().startswith("Human:"):
        return None
    if prompt.rstrip().endswith(_TURN_OF_THE_ASSISTANT):
        between = " "
    elif answer.lstrip().startswith(("Human:", "Assistant:")):
        between = "\n\n"
    else:
        between = f"{_TURN_OF_THE_ASSISTANT} "
    transcript = "\n\n" + (prompt.strip() + between + answer.strip()).lstrip()
    parts = re.split(r"\n\n(Human|Assistant):", transcript)
    messages: list[Message] = []
    for speaker, text in zip(parts[1::2], parts[2::2], strict=True):
        role = "user" if speaker == "Human" else "assistant"
        # Many chat templates refuse two turns of one speaker in a row.
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] = f"{messages[-1]['content']}\n\n{text.strip()}".strip()
        else:
            messages.append({"role": role, "content": text.strip()})
    return messages
