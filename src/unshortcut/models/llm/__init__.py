"""`llm:NAME`: a classifier or a judge that is a prompt and an OpenAI-compatible server."""

PREFIX = "llm:"


def is_prompted(model: object) -> bool:
    return isinstance(model, str) and model.startswith(PREFIX)
