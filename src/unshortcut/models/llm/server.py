"""Asking a chat server: side by side, each request once, and with probabilities where the server gives them."""

import json
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from unshortcut.core.errors import InputError, RunError
from unshortcut.core.flags import flag
from unshortcut.core.options import LlmOptions
from unshortcut.runs import cache

# The first that the server accepts is kept. OpenAI and vLLM allow 20 alternatives and Azure 5. Reasoning models allow
# none, and no temperature.
_WAYS_TO_ASK: tuple[dict[str, Any], ...] = (
    {"temperature": 0, "logprobs": True, "top_logprobs": 20},
    {"temperature": 0, "logprobs": True, "top_logprobs": 5},
    {"temperature": 0},
    {},
)
_RETRIES = 6
_NOT_ACCEPTED = (400, 403, 413, 422)
_REJECTIONS_TO_GIVE_UP = 3
_LONGEST_MESSAGE, _SHORTEST_SECRET = 300, 8
_KEPT = "The answers so far are kept: repeat the command to go on."


@dataclass(frozen=True)
class Reply:
    """`tokens` has each token of the text, with the log-probabilities of those that might have stood there."""

    text: str = ""
    is_cut_off: bool = False
    tokens: list[tuple[str, dict[str, float]]] = field(default_factory=list)


class _RejectedError(Exception):
    """The server will not answer this request, but may answer others."""


class Server:
    def __init__(self, model: str, options: LlmOptions) -> None:
        if not find_spec("openai"):
            raise InputError("A prompted model needs the `llm` extra: pip install openai")
        import openai

        self.model, self.url, self._parallel = model, _url_in(options), options.parallel
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        self._options = {name: _as_value(value) for name, value in (options.llm_options or {}).items()}
        self._way: dict[str, Any] | None = None
        # A redirect would take the rows to a server that nobody named. The client itself waits as Retry-After says.
        self._client = openai.OpenAI(
            base_url=self.url,
            api_key=self._key or "none",
            max_retries=_RETRIES,
            timeout=options.llm_timeout,
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )

    @property
    def digest(self) -> str:
        """Of all that decides a reply, besides the prompt."""
        return cache.digest(self.url, self.model, self._options)

    def unknown(self, prompts: Sequence[str]) -> list[str]:
        """Those that would have to be paid for."""
        with self._kept() as kept:
            return [prompt for prompt in dict.fromkeys(prompts) if _recalled(kept, prompt) is None]

    def replies(self, prompts: Sequence[str]) -> list[Reply]:
        """Each is kept as it arrives, so a job that is killed loses only the calls in flight."""
        with self._kept() as kept:
            found = {prompt: reply for prompt in prompts if (reply := _recalled(kept, prompt))}
            for prompt, reply in self._asked([each for each in dict.fromkeys(prompts) if each not in found]):
                found[prompt] = reply or Reply()
                # A rejection costs nothing, and may have a cause that the user mends.
                if reply:
                    kept.execute(
                        "REPLACE INTO replies VALUES (?, ?)", (cache.digest(prompt), json.dumps(asdict(reply)))
                    )
        return [found[prompt] for prompt in prompts]

    def fresh_replies(self, prompts: Sequence[str]) -> list[Reply]:
        found = dict(self._asked(list(dict.fromkeys(prompts))))
        return [found[prompt] or Reply() for prompt in prompts]

    @contextmanager
    def _kept(self) -> Iterator[sqlite3.Connection]:
        with closing(
            sqlite3.connect(cache.lasting("replies", self.digest) / "replies.sqlite", 60, isolation_level=None)
        ) as kept:
            kept.execute("PRAGMA synchronous = OFF")
            kept.execute("CREATE TABLE IF NOT EXISTS replies (request TEXT PRIMARY KEY, reply TEXT)")
            yield kept

    def _asked(self, prompts: list[str]) -> Iterator[tuple[str, Reply | None]]:
        """None for a prompt that the server rejects, as one that is too long."""
        done = 0
        while self._way is None and done < len(prompts):
            try:
                yield prompts[done], self._first_reply(prompts[done])
            except _RejectedError as error:
                if done + 1 == min(len(prompts), _REJECTIONS_TO_GIVE_UP) and len(prompts) > 1:
                    raise InputError(f"{self.url} rejects the requests for {self.model!r}: {error}") from None
                yield prompts[done], None
            done += 1
        pool = ThreadPoolExecutor(self._parallel)
        try:
            calls = {pool.submit(self._reply_or_none, prompt): prompt for prompt in prompts[done:]}
            failure = None
            for call in as_completed(calls):
                if call.cancelled():
                    continue
                if call.exception() is None:
                    yield calls[call], call.result()
                elif failure is None:
                    # The calls in flight are paid for, so they are still collected.
                    failure = call.exception()
                    for waiting in calls:
                        waiting.cancel()
            if failure:
                raise failure
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _first_reply(self, prompt: str) -> Reply:
        for way in _WAYS_TO_ASK[:-1]:
            with suppress(_RejectedError):
                reply, self._way = self._reply(prompt, way), way
                return reply
        reply, self._way = self._reply(prompt, {}), {}
        return reply

    def _reply_or_none(self, prompt: str) -> Reply | None:
        with suppress(_RejectedError):
            return self._reply(prompt, self._way or {})
        return None

    def _reply(self, prompt: str, way: Mapping[str, Any]) -> Reply:
        """No error of the client's is chained, since it holds the request, and so the key."""
        import openai

        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self.model, messages=[{"role": "user", "content": prompt}], extra_body={**way, **self._options}
            )
        except openai.APIStatusError as error:
            raise self._explained(error.status_code, error.message) from None
        except openai.APITimeoutError:
            raise RunError(
                f"{self.url} did not answer in time. Raise {flag('--llm-timeout')}, or lower {flag('--parallel')}. "
                f"{_KEPT}"
            ) from None
        except openai.APIConnectionError:
            raise RunError(
                f"{self.url} cannot be reached. Check {flag('--llm-url')}, and that the server runs."
            ) from None
        try:
            return _as_reply(json.loads(self._without_key(response.text))["choices"][0])
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InputError(
                f"{self.url} does not answer as a chat server does. Its URL usually ends in /v1."
            ) from None

    def _explained(self, status: int, message: str) -> Exception:
        said = " ".join(self._without_key(message).split())[:_LONGEST_MESSAGE]
        if status in _NOT_ACCEPTED:
            return _RejectedError(said)
        if status == 401:
            # Servers quote a part of a wrong key.
            return InputError(f"{self.url} does not accept the key. Set OPENAI_API_KEY to one for this server.")
        if status < 429 and status != 408:
            return InputError(
                f"{self.url} does not serve {self.model!r}. Check the name, and that the URL ends in /v1. ({said})"
            )
        return RunError(f"{self.url} kept failing ({said}). Lower {flag('--parallel')}, or try later. {_KEPT}")

    def _without_key(self, text: str) -> str:
        # Local servers take any placeholder, which may be an ordinary word.
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text


def _recalled(kept: sqlite3.Connection, prompt: str) -> Reply | None:
    found = kept.execute("SELECT reply FROM replies WHERE request = ?", (cache.digest(prompt),)).fetchone()
    return found and Reply(**json.loads(found[0]))


def _as_reply(choice: dict[str, Any]) -> Reply:
    """A refusal has no content. Some servers leave out the probabilities that were asked for."""
    tokens = [
        (each["token"], {other["token"]: other["logprob"] for other in each.get("top_logprobs") or ()})
        for each in (choice.get("logprobs") or {}).get("content") or ()
    ]
    return Reply(
        choice["message"].get("content") or "", choice.get("finish_reason") in ("length", "content_filter"), tokens
    )


def _url_in(options: LlmOptions) -> str:
    """There is no default, so that rows never go to a server that the user did not name."""
    url = (options.llm_url or os.environ.get("OPENAI_BASE_URL", "")).strip()
    if not url:
        raise InputError(f"Name the server with {flag('--llm-url')} or OPENAI_BASE_URL, as http://localhost:8000/v1.")
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.netloc or "@" in parts.netloc or parts.query:
        raise InputError("Write the server's URL as http://localhost:8000/v1. A key belongs in OPENAI_API_KEY.")
    return url.rstrip("/").removesuffix("/chat/completions")


def _as_value(given: Any) -> Any:
    """On the command line a number, or any other JSON, is text."""
    with suppress(ValueError, TypeError):
        return json.loads(given)
    return given
