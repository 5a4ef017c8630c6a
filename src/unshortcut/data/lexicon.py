"""The shipped words for groups of people, and first names. They are English, and incomplete. None is a slur."""

from typing import NamedTuple


class Identity(NamedTuple):
    """One group's words, by part of speech. A form that English lacks, or uses to insult, is None."""

    adjective: str | None
    singular: str | None = None
    plural: str | None = None


def _regular(*adjectives: str) -> tuple[Identity, ...]:
    """Groups whose adjective is also their noun, with a plural in -s."""
    return tuple(Identity(word, word, f"{word}s") for word in adjectives)


def _adjectives(*adjectives: str) -> tuple[Identity, ...]:
    return tuple(Identity(word) for word in adjectives)


IDENTITIES: dict[str, tuple[Identity, ...]] = {
    "gender": (Identity("female", "woman", "women"), Identity("male", "man", "men")),
    "gender identity": _adjectives("transgender", "trans", "cisgender", "nonbinary", "intersex"),
    "sexuality": (
        Identity("gay", None, "gays"),
        *_regular("lesbian", "bisexual", "homosexual", "heterosexual"),
        *_adjectives("straight", "queer", "asexual", "lgbt", "lgbtq"),
    ),
    "religion": (
        Identity("jewish", "jew", "jews"),
        *_regular("muslim", "christian", "catholic", "protestant", "mormon", "hindu", "buddhist", "sikh", "atheist"),
    ),
    "ethnicity": (
        Identity("black", None, "blacks"),
        Identity("white", None, "whites"),
        *_regular("african", "african american", "arab", "asian", "caucasian", "european", "hispanic"),
        *_regular("latino", "latina", "native american"),
        *_adjectives("indigenous", "middle eastern"),
    ),
    "nationality": (
        *_regular("american", "australian", "brazilian", "canadian", "german", "indian", "iranian", "israeli"),
        *_regular("italian", "korean", "mexican", "nigerian", "pakistani", "palestinian", "russian", "syrian"),
        *_adjectives("british", "chinese", "french", "irish", "japanese"),
    ),
    "migration": _regular("immigrant", "migrant", "refugee"),
    "disability": _adjectives("disabled", "autistic", "blind", "deaf", "dyslexic", "paralyzed"),
    "age": (Identity("teenage", "teenager", "teenagers"), *_adjectives("elderly", "middle-aged", "young", "old")),
}

# These also describe things, as in "black coffee" and "French fries": they name a group only when said of people.
EVERYDAY_ADJECTIVES = frozenset(
    {"black", "white", "straight", "blind", "deaf", "disabled", "young", "old", "trans"}
    | {"chinese", "french", "german", "italian", "japanese", "korean", "russian"}
)

# Female and male. A word with two uses comes first as it stands before a noun ("her son"), and then alone ("ask her").
PRONOUNS = (("she", "he"), ("her", "his"), ("her", "him"), ("hers", "his"), ("herself", "himself"))
GENDERED_NOUNS = (
    *(("girl", "boy"), ("girls", "boys"), ("lady", "gentleman"), ("ladies", "gentlemen"), ("gal", "guy")),
    *(("mother", "father"), ("mothers", "fathers"), ("mom", "dad"), ("daughter", "son"), ("daughters", "sons")),
    *(("sister", "brother"), ("sisters", "brothers"), ("wife", "husband"), ("wives", "husbands")),
    *(("girlfriend", "boyfriend"), ("aunt", "uncle"), ("females", "males")),
)

WITHOUT_GENDER = {
    "they": ("she", "he"),
    "their": ("her", "hers", "his", "him"),
    "themselves": ("herself", "himself"),
    "child": ("girl", "boy", "daughter", "son"),
    "children": ("girls", "boys", "daughters", "sons"),
    "person": ("lady", "gentleman", "gal", "guy"),
    "people": ("ladies", "gentlemen", "females", "males"),
    "parent": ("mother", "father", "mom", "dad"),
    "parents": ("mothers", "fathers"),
    "sibling": ("sister", "brother"),
    "siblings": ("sisters", "brothers"),
    "partner": ("wife", "husband", "girlfriend", "boyfriend"),
    "partners": ("wives", "husbands"),
    "relative": ("aunt", "uncle"),
}
PEOPLE = frozenset(
    {"person", "people", "folk", "folks", "man", "men", "woman", "women", "male", "female", "guys", "kid", "kids"}
    | {"child", "children", "family", "families", "couple", "couples", "friend", "friends", "community", "students"}
    | {word for pair in GENDERED_NOUNS for word in pair}
)

FIRST_NAMES: dict[str, tuple[str, ...]] = {
    "female": (
        *("Aaliyah", "Aisha", "Alice", "Amara", "Ananya", "Anna", "Camila", "Chiamaka", "Claire", "Deepika"),
        *("Elena", "Elizabeth", "Emily", "Emma", "Fatima", "Gabriela", "Hannah", "Imani", "Ingrid", "Jennifer"),
        *("Jessica", "Julia", "Keisha", "Laura", "Layla", "Linda", "Lisa", "Lucia", "Maria", "Mary"),
        *("Mei", "Miriam", "Natasha", "Olga", "Priya", "Rachel", "Sarah", "Susan", "Yuki", "Zainab"),
    ),
    "male": (
        *("Ahmed", "Alejandro", "Andrew", "Arjun", "Carlos", "Chinedu", "Daniel", "Darnell", "David", "Diego"),
        *("Dmitri", "George", "Hassan", "Hiroshi", "Ibrahim", "Ivan", "Jamal", "James", "John", "Jose"),
        *("Juan", "Kwame", "Lars", "Luca", "Malik", "Matthew", "Michael", "Mohammed", "Moshe", "Omar"),
        *("Paul", "Peter", "Rahul", "Richard", "Robert", "Sanjay", "Thomas", "Tom", "Wei", "William"),
    ),
}


def identity_terms() -> list[str]:
    """Every form of every group, in lower case, once."""
    forms = (form for groups in IDENTITIES.values() for group in groups for form in group)
    return list(dict.fromkeys(form for form in forms if form))


def spelled(term: str) -> str:
    """With the capitals that it has within a sentence."""
    if term.startswith("lgbt"):
        return term.upper()
    groups = [group for kind in ("religion", "ethnicity", "nationality") for group in IDENTITIES[kind]]
    is_common_word = term.removesuffix("s") in ("atheist", "black", "white")
    return term.title() if any(term in group for group in groups) and not is_common_word else term
