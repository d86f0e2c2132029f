"""Finding the words of a text, and measuring, shortening and escaping it on its way into a prompt."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable

import regex

TokenCounter = Callable[[str], int]

# Python's own \w leaves out combining marks, which are the vowels of Hindi, Thai and many other scripts.
# The `regex` library knows Unicode's classes: L for letters, N for numbers and M for marks.
_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
UNSPACED_LETTER = rf"[[{_SCRIPTS}]&&[\p{{L}}\p{{Nl}}]]"  # in these scripts, spaces do not show where each word ends
_SPACED_LETTER = rf"[[\p{{L}}\p{{N}}]--{UNSPACED_LETTER}]"
MARK = r"[\p{Mn}\p{Mc}--\p{Variation_Selector}]"
WORD = regex.compile(
    rf"{_SPACED_LETTER}+(?:{MARK}+\u200d?{_SPACED_LETTER}*)*|{UNSPACED_LETTER}[{UNSPACED_LETTER}{MARK}]*", regex.V1
)
# Matches at a position where a phrase cannot start or end, because a word goes on across it.
_INSIDE_A_WORD = regex.compile(rf"(?={MARK})|(?<=[{_SPACED_LETTER}_]{MARK}*)[{_SPACED_LETTER}_]", regex.V1)

MAX_KEYWORDS = 32
MOST_CHARACTERS_IN_A_TOKEN = 16  # no tokenizer averages so many

_COMMON = """a about an and any are as at be been but by can could did do does for from had has have he her his how i
if in is it its me my of on or our s she so t that the their them there they this to us was we were what when where
which who why will with would you your"""
STOP_WORDS = frozenset(_COMMON.split())
QUESTION_MARKS = ("?", "？", "؟")
_EMOJI = r"[\u2600-\u27bf\U0001f300-\U0001faff]"  # these are keywords too, as the default embedder cannot read them
KEYWORD = regex.compile(f"{_EMOJI}|{WORD.pattern}", regex.V1)

# What would start a heading, underline one, or open a code fence: also behind list and quote markers.
_STRUCTURE = re.compile(r"^((?:[\s>*+-]|\d+[.)]\s)*?)(#|```|~~~|=+\s*$|(?<!-)-+\s*$)")
# The start of a token that a chat template gives a meaning: ChatML and Llama, DeepSeek, Gemma, Qwen, and Mistral.
_CONTROL_TOKEN = re.compile(
    r"<(?=[|\uff5c]|/?(?:s|SYS|bos|eos|think|start_of_turn|end_of_turn|tool_call|tool_response)>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_CALLS|TOOL_RESULTS)\])"
)


def words(text: str) -> list[str]:
    """Return the case-folded words of `text`: its runs of letters and digits, with their combining marks.

    In a script without spaces, such as Chinese, a whole run counts as one word. Use `contains_phrase` to look in it.
    """
    found: list[str] = WORD.findall(fold_case(text))
    return found


def keywords(query: str) -> list[str]:
    """Return the words and emoji of a query, in lower case and without stop words.

    Punctuation never gets through, so a query cannot become search syntax.
    """
    lowered = unicodedata.normalize("NFC", query).replace("İ", "i").lower()  # a server would not find ß as ss
    distinct = dict.fromkeys(KEYWORD.findall(lowered))
    return [word for word in distinct if word not in STOP_WORDS][:MAX_KEYWORDS]


def contains_phrase(text: str, phrase: str) -> bool:
    """Return whether `phrase` is in `text` as whole words, ignoring case and the amount of white space.

    In a script without spaces, a word may start or end at any letter.
    """
    return count_phrases(text, [phrase]) == 1


def count_phrases(text: str, phrases: Iterable[str]) -> int:
    """Count how many of `phrases` are in `text`, as `contains_phrase` finds them."""
    folded = " ".join(fold_case(text).split())
    return sum(_has_whole(folded, " ".join(fold_case(phrase).split())) for phrase in phrases)


def _has_whole(text: str, phrase: str) -> bool:
    start = text.find(phrase) if phrase else -1
    while start >= 0:
        if not _INSIDE_A_WORD.match(text, start) and not _INSIDE_A_WORD.match(text, start + len(phrase)):
            return True
        start = text.find(phrase, start + 1)
    return False


def wording(text: str) -> str:
    """Return what two statements share if one only repeats the other.

    Spacing, a last full stop and ordinary capitals do not count. The case of a code or a unit does: "aB3" is not "Ab3".
    """
    text = " ".join(unicodedata.normalize("NFC", text).split())
    text = re.sub(r"[.。]+$|(?<=\D)!+$", "", text)
    is_shouted = text.isupper() and " " in text

    def plain(found: regex.Match) -> str:
        word: str = found[0]
        is_stressed = is_shouted or (word.isupper() and len(word) > 3)
        is_ordinary = not any(map(str.isdigit, word)) and (is_stressed or word[1:] == word[1:].lower())
        is_label = re.fullmatch(r"\d+[A-Za-z]", word)  # a room or a seat, such as 9C
        return word.casefold() if is_ordinary or is_label else word

    return str(WORD.sub(plain, text))


def fold_case(text: str) -> str:
    """Return one spelling for all the ways to write and capitalise a text. Turkish İ becomes a plain i."""
    folded = unicodedata.normalize("NFD", text).casefold().replace("i\u0307", "i")
    return unicodedata.normalize("NFC", folded)


def estimate_tokens(text: str) -> int:
    """Estimate how many tokens `text` takes: one for four ASCII characters, and one for two bytes of other text."""
    plain = len(text.encode("ascii", "ignore"))
    other_bytes = len(text.encode("utf-8", "replace")) - plain
    return math.ceil(plain / 4 + other_bytes / 2)


def truncate_to_tokens(text: str, tokens: int, count: TokenCounter = estimate_tokens) -> str:
    """Return the longest start of `text` that fits in `tokens`, found by bisection."""
    low = 0
    high = min(len(text), max(tokens, 0) * MOST_CHARACTERS_IN_A_TOKEN)
    while low < high:
        middle = (low + high + 1) // 2
        if count(text[:middle]) <= tokens:
            low = middle
        else:
            high = middle - 1
    return text[:low]


def one_line(text: str, width: int = 120) -> str:
    """Return `text` on one line of at most `width` characters. An ellipsis shows where it was cut."""
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 1].rstrip() + "…"


def escape_for_prompt(text: str) -> str:
    """Escape whatever could pass for the prompt's own structure: headings, fences and chat-template tokens."""
    lines = [_STRUCTURE.sub(r"\1\\\2", line) for line in text.splitlines()]
    return _CONTROL_TOKEN.sub(r"\g<0>\\", "\n".join(lines))
