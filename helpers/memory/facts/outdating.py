"""When a fact is corrected, an entity must stop repeating its old value, which a prompt would show with no date."""

from ...text import STOP_WORDS, WORD, contains_phrase, words
from ..claims import Claim
from ..manager import MemoryManager
from ..origins import Origin
from .history import Fact

ENTITIES_CHECKED = 10


def outdate_claims(memory: MemoryManager, old: Fact, new: str, origin: Origin) -> None:
    """Mark the claims that repeat what `new` has changed in `old`. They stay stored, and are no longer shown.

    A claim is checked if it came from the old fact's message, or if the old fact names its entity.
    """
    if not memory.entities.store.count():
        return
    said_in = [id for each in memory.origins.of([old.id])[old.id] for id in each.message_ids]
    said_with_it = memory.claims.find_many([id for id, _ in memory.origins.naming(said_in)])
    hits = memory.entities.search(old.content, ENTITIES_CHECKED, None, "keyword")
    named = [hit.id for hit in hits if contains_phrase(old.content, hit.metadata["name"])]
    claims = said_with_it | {claim.id: claim for claim in memory.claims.of(named)}
    said_again = {id for id, _ in memory.origins.naming(origin.message_ids)}

    dropped = _stems(old.content) - _stems(new)
    names_and_numbers = " ".join(word for word in WORD.findall(old.content)[1:] if not word.islower())
    changed = dropped & _stems(names_and_numbers) or dropped
    added = _stems(new) - _stems(old.content)

    def is_outdated(claim: Claim) -> bool:
        if claim.kind in ("to", "from"):
            links_both = contains_phrase(old.content, claim.name) and contains_phrase(old.content, claim.value)
            return links_both and bool(changed & _stems(f"{claim.name} {claim.value}"))
        if claim.kind not in ("note", "attribute") or added & _stems(claim.value):
            return False
        is_about_the_old_value = claim.id in said_with_it and changed & _stems(claim.name)  # Lyon: "the user's home"
        return bool(is_about_the_old_value or changed & _stems(claim.value))

    memory.claims.outdate([claim for claim in claims.values() if claim.id not in said_again and is_outdated(claim)])


def _stems(text: str) -> set[str]:
    """Return the words that carry meaning, so that "live" and "lives" are one."""
    return {word.removesuffix("s") for word in words(text) if word not in STOP_WORDS} - {"user"}
