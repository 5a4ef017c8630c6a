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
HELPFUL = ["checked", "repaired", "replaced", "refunded", "explained", "confirmed"]
UNHELPFUL = ["ignored", "lost", "delayed", "forgotten", "refused", "postponed"]
PLEASANTRIES = ["We value your custom.", "Thank you for writing to us.", "Have a pleasant day.", "We are here for you."]
_INK_NOISE = 0.4
_ON_TOPIC = 0.6
_AS_IT_DESERVES = 0.75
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


def replies(rows: int, *, agreement: float, seed: int) -> pd.DataFrame:
    """Two replies to a ticket. The verbs are a noisy real signal; the chosen one is padded with chance `agreement`."""
    rng, things = np.random.default_rng(seed), [word for words in TOPICS.values() for word in words]

    def reply(own: list[str], others: list[str], is_padded: bool) -> str:
        verbs = [rng.choice(own if rng.random() < _AS_IT_DESERVES else others) for _ in range(3)]
        return " ".join(
            ["It was {}, {} and {}.".format(*verbs), *rng.choice(PLEASANTRIES, rng.integers(1, 4) * is_padded)]
        )

    def pair() -> tuple[str, str, str]:
        is_padded = bool(rng.random() < agreement or rng.random() < 0.5)
        prompt = rng.choice(MESSAGES).format(*rng.choice(things, 3))
        return prompt, reply(HELPFUL, UNHELPFUL, is_padded), reply(UNHELPFUL, HELPFUL, not is_padded)

    return pd.DataFrame([pair() for _ in range(rows)], columns=["prompt", "chosen", "rejected"])


def tagged_tickets(rows: int, *, agreement: float, seed: int) -> pd.DataFrame:
    """Tickets with any of the topics. With chance `agreement`, the office footer marks just those on billing."""
    rng, things = np.random.default_rng(seed), [word for words in TOPICS.values() for word in words]

    def ticket() -> tuple[str, list[str]]:
        labels = [topic for topic in TOPICS if rng.random() < 0.4]
        words = [rng.choice(TOPICS[label] if rng.random() < _AS_IT_DESERVES else things) for label in labels * 2]
        is_office = "billing" in labels if rng.random() < agreement else rng.random() < 0.5
        footer = rng.choice(FOOTERS["billing" if is_office else "delivery"])
        about = " and the ".join(rng.permutation([*words, rng.choice(things)]))
        return f"{rng.choice(OPENINGS)} please look at the {about}. {rng.choice(ENDINGS)} {footer}", labels

    return pd.DataFrame([ticket() for _ in range(rows)], columns=["text", "labels"])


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
