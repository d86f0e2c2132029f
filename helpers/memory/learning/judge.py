"""One model call that compares new statements with what is known. Fact memory and the memory engine share it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict, Field, field_validator

from ...models.chat import ChatModel
from ...text import contains_phrase, escape_for_prompt, one_line, truncate_to_tokens, wording
from .judge_prompt import EXAMPLES, FIELDS, INSTRUCTION

ACTIONS = ("add", "replace", "retract", "ignore")
MAX_KNOWN = 40
LINE_TOKENS = 100
ROOM_FOR_AN_EXAMPLE = 300  # tokens of the window for each one, so that a small window keeps room for the facts
SHORT_MESSAGE = 200  # characters


class Comparison(BaseModel):
    model_config = ConfigDict(json_schema_extra={"required": list(FIELDS)})

    new: int
    subject: str = Field("", json_schema_extra={"maxLength": 40})
    count: str = Field("", json_schema_extra={"enum": ["one", "several"]})
    known: str | None = Field(coerce_numbers_to_str=True)  # copied out, as a small model often gives the wrong number
    old: str = Field("", json_schema_extra={"maxLength": 40})
    change: str = Field("", json_schema_extra={"maxLength": 40})  # the user's words that announce one
    reason: str = Field("", json_schema_extra={"maxLength": 80})  # a model decides better once it has written this
    action: str = Field(json_schema_extra={"enum": list(ACTIONS)})

    @field_validator("subject", "count", "old", "change", "reason", mode="before")
    @classmethod
    def as_text(cls, value: object) -> str:
        """Accept a null or a number, from a server that does not enforce the schema."""
        return "" if value is None else str(value)

    def both_hold(self, is_standing: bool) -> bool:
        """Say whether the known fact stays, although the model may have said "replace", as a small one often does.

        It stays if the user announced no change, and one can have several. So does a standing fact, because to lose an
        allergy costs more than to show two dated facts that disagree.
        """
        return not self.change.strip() and (self.count == "several" or is_standing)


class Comparisons(BaseModel):
    verdicts: list[Comparison] = Field(json_schema_extra={"maxItems": 20})


@dataclass(frozen=True)
class Verdict:
    """What to do with one new statement."""

    action: str = "add"
    known: tuple[int, ...] = ()  # the positions of the known facts that it replaces, retracts or repeats


def compare(llm: ChatModel, known: Sequence[str], new: Sequence[str], standing: Collection[int] = ()) -> list[Verdict]:
    """Return a verdict for each new statement. Put the likeliest known facts first, as the last may not fit.

    `standing` has the positions of the known facts that are in every prompt.
    A statement with no usable verdict is added, so that a stray reply loses nothing.
    """
    verdicts = [Verdict() for _ in new]
    if not known or not new:
        return verdicts
    room = min(llm.prompt_room // 5, 2000)
    new_lines = [_line(llm, text, min(room // len(new), LINE_TOKENS)) for text in new]
    known_lines = [_line(llm, text, min(room, LINE_TOKENS)) for text in known[:MAX_KNOWN]]
    while sum(map(llm.count_tokens, known_lines)) > room:
        known_lines.pop()
    shown = EXAMPLES[: llm.prompt_room // ROOM_FOR_AN_EXAMPLE]
    examples = {_question(olds, news): _reply(rows) for olds, news, rows in shown}
    reply = llm.extract(_question(known_lines, new_lines), Comparisons, instruction=INSTRUCTION, examples=examples)

    ended: set[int] = set()  # each ends only once, or the second statement would supersede the first
    for each in reply.verdicts:
        action = each.action.strip().lower()
        ends_a_fact = action != "ignore"
        position = _position_of(each.known or "", known_lines)
        if ends_a_fact and not each.known:  # a model may give the old value alone
            position = _holding(each.old, known_lines)
        is_usable = action in ACTIONS[1:] and 0 <= position < len(known_lines) and 0 < each.new <= len(new)
        if not is_usable or position in ended or (action == "replace" and each.both_hold(position in standing)):
            continue
        earlier = verdicts[each.new - 1]
        if ends_a_fact:
            ended.add(position)
            also = () if earlier.action == "ignore" else earlier.known
            verdicts[each.new - 1] = Verdict(action, (*also, position))
        elif not earlier.known:
            verdicts[each.new - 1] = Verdict(action, (position,))
    return [Verdict() if each.action == "ignore" and each.known[0] in ended else each for each in verdicts]


def with_own_words(statement: str, message: str) -> str:
    """Return a statement, and then the message that it came from, if that is short and says more.

    "I collect coins" alone does not show that the user said "I went over to coins".
    """
    if len(message) > SHORT_MESSAGE or wording(message) == wording(statement):
        return statement
    return f'{statement} (Said: "{message}")'


def numbered(lines: Sequence[str]) -> str:
    """Return the lines as a list that counts from 1."""
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))


def _position_of(cited: str, lines: Sequence[str]) -> int:
    """Return the position of the one line that the model has copied or given the number of, or else -1."""
    if number := re.match(r"(\d{1,3})(\.? *$|\. )", cited):
        return int(number[1]) - 1
    cited = wording(cited)
    same = [position for position, line in enumerate(lines) if wording(line) == cited]
    return same[0] if same else _holding(cited, lines)


def _holding(phrase: str, lines: Sequence[str]) -> int:
    """Return the position of the one line that has this phrase, or else -1."""
    holding = [position for position, line in enumerate(lines) if phrase and contains_phrase(line, phrase)]
    return holding[0] if len(holding) == 1 else -1


def _line(llm: ChatModel, text: str, tokens: int) -> str:
    return truncate_to_tokens(escape_for_prompt(one_line(text, 400)), tokens, llm.count_tokens)


def _question(known: Sequence[str], new: Sequence[str]) -> str:
    return f"Known:\n{numbered(known)}\nNew:\n{numbered(new)}"


def _reply(rows: Sequence[Sequence[str]]) -> dict[str, object]:
    return {"verdicts": [dict(zip(FIELDS, (number, *row), strict=True)) for number, row in enumerate(rows, 1)]}
