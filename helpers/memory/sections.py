"""A kind of memory as a section of a prompt, and the one budget that fits sections into a number of tokens."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ..retrieval.hits import Hit
from ..text import MOST_CHARACTERS_IN_A_TOKEN, TokenCounter, escape_for_prompt, estimate_tokens, truncate_to_tokens

# The share of a budget on which each kind has the first claim. What one does not use goes to the others.
FIRST_CLAIMS = {
    "date": 1.0,
    "summary": 0.3,
    "task": 0.3,
    "fact": 0.3,
    "knowledge_base": 0.25,
    "tool_log": 0.2,
    "earlier": 0.15,
}
OTHER_CLAIM = 0.05
CUT = " [cut to fit]"


@dataclass(frozen=True)
class Section:
    """One kind of memory as it appears in a prompt: a heading, a line on how to use it, and what was found."""

    kind: str
    title: str
    guide: str
    items: tuple[str, ...]
    newest_last: bool = False  # otherwise the best item is first; a tight budget drops from the other end
    hits: tuple[Hit, ...] = field(default=(), compare=False, repr=False)  # the record behind each item, if known
    place: int = field(default=100, compare=False, repr=False)  # a lower number comes earlier in the prompt
    also_shown: tuple[Hit, ...] = field(default=(), compare=False, repr=False)  # records that no one item stands for
    claim: float | None = field(default=None, compare=False, repr=False)  # in place of its kind's first claim

    def lines(self, items: Sequence[str]) -> Iterator[str]:
        """Yield the text that each of these items adds to a prompt, after those before it."""
        return map(bullet, items)

    def in_reading_order(self) -> Sequence[str]:
        """Return the items in the order in which a prompt shows them."""
        return self.items

    def render(self) -> "SectionText":
        """Return the section as Markdown."""
        found = "\n".join(self.lines(self.in_reading_order())) or "(nothing found)"
        text = SectionText(f"## {self.title}\n{self.guide}\n{found}")
        text.section = self
        return text

    def shown(self) -> dict[str, str]:
        """Return the text that this section shows of each record, by the record's id."""
        shown = {hit.id: hit.text for hit in [*self.also_shown, *self.hits]}
        if len(self.items) == len(self.hits):
            shown |= {hit.id: _part_shown(hit, item) for hit, item in zip(self.hits, self.items, strict=True)}
        return shown


def _part_shown(hit: Hit, item: str) -> str:
    if len(hit.text) <= len(item):
        return hit.text
    start = hit.text[: len(item)]
    return hit.passage if hit.passage and start[: len(start) // 4] not in item else start


class SectionText(str):
    """A section's Markdown. It also keeps the section, so that nobody has to parse the text."""

    section: Section


@dataclass(frozen=True)
class Context:
    """What `memory.context` found. `str(context)` is the text for a prompt."""

    sections: tuple[Section, ...]

    @property
    def hits(self) -> list[Hit]:
        """The records that the text quotes."""
        return [hit for section in self.sections for hit in section.hits]

    @property
    def tokens(self) -> int:
        """The estimated size of the text."""
        return estimate_tokens(str(self))

    def __str__(self) -> str:
        return "\n\n".join(section.render() for section in self.sections)


def bullet(item: str) -> str:
    """Format stored text as a list item. It is escaped and indented, so it cannot pass for a heading or an item."""
    return "- " + escape_for_prompt(item).replace("\n", "\n  ")


def as_shown(section: Section) -> str:
    """Return what a section adds to a prompt. An empty one adds nothing, as it would only cost tokens."""
    return f"\n\n{section.render()}" if section.items else ""


def fit_section(section: Section, tokens: int, count: TokenCounter) -> Section:
    """Drop a section's oldest or least relevant items until it fits. An item too long to fit alone is cut."""
    room = tokens - count(replace(section, items=("",), hits=()).render()) - 1
    longest = (max(room, 0) + 1) * MOST_CHARACTERS_IN_A_TOKEN  # more cannot fit, so it need not be measured
    items = [item[:longest] for item in (section.items[::-1] if section.newest_last else section.items)]
    kept: list[str] = []
    for item, line in zip(items, section.lines(items), strict=True):
        cost = count(line + "\n")
        if cost > room or len(item) == longest:
            # Cut it, unless the section has plenty already: a long paste should not blank the conversation.
            start = truncate_to_tokens(item, room, lambda text: count(bullet(text + CUT) + "\n"))
            if start and (not kept or room > tokens / 2):
                kept.append(start + CUT)
            break
        kept.append(item)
        room -= cost
    if section.newest_last:
        return replace(section, items=tuple(kept[::-1]), hits=section.hits[len(section.items) - len(kept) :])
    return replace(section, items=tuple(kept), hits=section.hits[: len(kept)])


def share_out(sections: Sequence[Section], tokens: int, count: TokenCounter = estimate_tokens) -> list[Section]:
    """Cut sections down to `tokens` in all. Each has its first claim, and then what is unused goes round again."""
    claims = [section.claim or FIRST_CLAIMS.get(section.kind, OTHER_CLAIM) for section in sections]
    in_order = sorted(range(len(sections)), key=lambda number: -claims[number])
    fitted = [replace(section, items=(), hits=()) for section in sections]
    used = [0] * len(sections)

    def give(number: int, room: int) -> None:
        if fitted[number] != sections[number]:
            fitted[number] = fit_section(sections[number], room, count)
            used[number] = count(as_shown(fitted[number]))

    for number in in_order:
        give(number, min(tokens - sum(used), int(tokens * claims[number])))
    for position, number in enumerate(in_order):
        wanting = sum(fitted[later] != sections[later] for later in in_order[position:])
        give(number, used[number] + (tokens - sum(used)) // max(wanting, 1))  # as much is left for each later one
    return fitted
