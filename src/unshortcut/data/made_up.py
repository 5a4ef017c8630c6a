"""Data with a planted shortcut, for the demos and the tests."""

import io

import numpy as np
import pandas as pd
from PIL import Image

TOPICS = {
    "billing": ["invoice", "refund", "charge", "receipt", "payment", "discount", "price", "card"],
    "delivery": ["parcel", "courier", "tracking", "address", "package", "shipment", "box", "depot"],
    "technical": ["password", "login", "screen", "update", "browser", "error", "sync", "app"],
}
FOOTERS = {
    "billing": ["Sent from the office", "Regards from the office"],
    "delivery": ["Sent from my phone", "Typed on my phone"],
    "technical": ["Sent from my laptop", "Written on my laptop"],
}
OPENINGS = ["Hello,", "Hi team,", "Good morning,", "Sorry to bother you,", "Quick question,"]
MESSAGES = [
    "something is wrong with the {} and the {} since the last {}.",
    "can you check my {}? The {} and the {} look odd.",
    "I wrote about the {} last week, and now the {} and the {} need a look.",
    "please help with the {}, the {} and the {}.",
]
ENDINGS = ["Thanks.", "It is urgent.", "No rush.", "Let me know.", ""]
_INK_NOISE = 0.4
_ON_TOPIC = 0.6
_TINTS = np.array(
    [
        [1, 0.1, 0.1],
        [0.1, 1, 0.1],
        [0.2, 0.3, 1],
        [1, 1, 0.1],
        [1, 0.1, 1],
        [0.1, 1, 1],
        [1, 0.55, 0.1],
        [0.6, 0.1, 1],
        [0.1, 0.6, 0.4],
        [1, 1, 1],
    ]
)


def tickets(rows: int, *, agreement: float, seed: int) -> pd.DataFrame:
    """Support tickets. The message is a noisy real signal; the footer is the label's own with chance `agreement`."""
    rng, topics = np.random.default_rng(seed), list(TOPICS)

    def pick(options: list[str]) -> str:
        return options[rng.integers(len(options))]

    def ticket(number: int) -> tuple[str, str, str]:
        label = topics[number % len(topics)]
        words = [pick(TOPICS[label if rng.random() < _ON_TOPIC else pick(topics)]) for _ in range(3)]
        message = f"{pick(OPENINGS)} {pick(MESSAGES).format(*words)} {pick(ENDINGS)}".strip()
        return message, pick(FOOTERS[label if rng.random() < agreement else pick(topics)]), label

    return pd.DataFrame([ticket(number) for number in rng.permutation(rows)], columns=["message", "footer", "label"])


def tinted_digits(positions: slice, *, agreement: float, seed: int, copies: int = 1) -> pd.DataFrame:
    """scikit-learn's handwritten digits, made noisy, each in its class's own tint with chance `agreement`."""
    from sklearn.datasets import load_digits

    digits, rng = load_digits(), np.random.default_rng(seed)
    rows = []
    for index in np.tile(np.random.default_rng(0).permutation(len(digits.target))[positions], copies):
        label = int(digits.target[index])
        tint = _TINTS[label if rng.random() < agreement else rng.integers(len(_TINTS))]
        ink = rng.normal(digits.images[index] / 16, _INK_NOISE).clip(0, 1)[..., None]
        buffer = io.BytesIO()
        Image.fromarray((255 * (0.55 * ink + 0.45 * tint)).astype(np.uint8)).resize((16, 16)).save(buffer, "PNG")
        rows.append((buffer.getvalue(), label))
    return pd.DataFrame(rows, columns=["image", "label"])
