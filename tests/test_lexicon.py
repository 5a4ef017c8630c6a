from collections import Counter

from unshortcut.data.lexicon import EVERYDAY_ADJECTIVES, FIRST_NAMES, IDENTITIES, identity_terms


def test_the_flat_list_has_every_form_once():
    terms = identity_terms()
    assert {"jewish", "jew", "jews", "muslim", "muslims", "women", "african american"} <= set(terms)
    assert len(terms) == len(set(terms))
    assert all(term == term.lower() for term in terms)
    assert set(terms) >= EVERYDAY_ADJECTIVES


def test_a_word_belongs_to_one_group():
    groups = Counter(form for kind in IDENTITIES.values() for group in kind for form in set(group) if form)
    names = Counter(name.lower() for kind in FIRST_NAMES.values() for name in kind)
    assert set((groups + names).values()) == {1}
