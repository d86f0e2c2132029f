"""The writing half of the engine: what is worth keeping, what is a repeat, and what a correction replaces."""

from ..forks import ForkSafeLock
from ..memory.learning.judge import compare
from ..memory.manager import MemoryManager
from ..memory.origins import Sources
from ..models.chat import ChatModel
from ..retrieval.hits import interleave
from ..text import WORD, one_line, wording
from . import judge
from .notes import TITLE_WIDTH, Note, Notes, words
from .situation import Situation

NEIGHBOURS = 8  # stored notes that a new one is compared with
MAX_SENTENCES = 12  # what comes after these is more likely a paste than talk


class NoteWriter:
    """Decides which of the user's sentences become notes, and stores them."""

    def __init__(self, notes: Notes, memory: MemoryManager) -> None:
        self._notes = notes
        self._memory = memory
        self._lock = ForkSafeLock()  # from looking for a repeat until the note is written

    def evaluate(self, llm: ChatModel, situation: Situation, sources: Sources) -> list[Note]:
        """Only the user's own words are read: a recalled memory, an answer or a tool result never becomes a note."""
        statements = [each for each in judge.sentences_of(situation.request) if not judge.is_question(each)]
        with self._lock:
            return self._learn(llm, statements[:MAX_SENTENCES], situation.asked, sources)

    def put(self, title: str, text: str) -> Note:
        title = one_line(title, TITLE_WIDTH)
        with self._lock:
            namesakes = [note for note in self.near(f"{title}\n{text}") if words(note.title) == words(title)]
            repeat = next((note for note in namesakes if _is_same(note.text, text)), None)
            return repeat or self._write(title, text, namesakes)

    def _learn(self, llm: ChatModel, sentences: list[str], asked: str, sources: Sources) -> list[Note]:
        """Make two model calls at most: one labels the sentences, and one compares the facts with the stored notes."""
        shown = {}  # each sentence, as the model reads it
        for position, sentence in enumerate(sentences):
            if asked and position == 0:  # "Yes." needs its question
                shown[sentence] = f"(Asked: {one_line(asked)}) {sentence}"
            elif not self.is_a_repeat(sentence, self.near(sentence), sources):
                shown[sentence] = sentence
        topics = judge.topics_of_facts(llm, list(shown.values()))

        titles = {}
        rankings = []
        for position, sentence in enumerate(shown):
            if position in topics:
                title = one_line(topics[position] or sentence, TITLE_WIDTH)
                near = self.near(f"{title}\n{sentence}")
                if not self.is_a_repeat(
                    sentence, [note for note in near if words(note.title) == words(title)], sources
                ):
                    titles[sentence] = title
                    rankings.append(near)
        known = list({note.id: note for note in interleave(rankings)}.values())
        new = [f"{title}: {shown[sentence]}" for sentence, title in titles.items()]
        verdicts = compare(llm, [str(note) for note in known], new)

        stored = []
        for (sentence, title), verdict in zip(titles.items(), verdicts, strict=True):
            notes = [known[position] for position in verdict.known]
            if verdict.action == "ignore":
                self._add_origin(notes, sources)
            else:
                stored.append(self.store(title, sentence, notes, sources))
        return stored

    def store(self, title: str, sentence: str, outdated: list[Note], sources: Sources) -> Note:
        """Store a sentence of the user's, in place of the notes that it corrects."""
        with self._memory.stores.transaction():
            self._memory.scope.check(sources)  # first, as a store outside the database cannot roll back
            note = self._write(title, sentence, outdated, thread_id=str(sources.thread_id))
            self._memory.scope.unlink([note.id])
            self._memory.scope.origins.add(note.id, sources.origin)
        return note

    def is_a_repeat(self, sentence: str, notes: list[Note], sources: Sources) -> bool:
        """Say whether one of these notes has the sentence. If it was learnt too, it now has one more origin."""
        holding = [note for note in notes if _holds(note, sentence)]
        self._add_origin(holding, sources)
        return bool(holding)

    def _add_origin(self, notes: list[Note], sources: Sources) -> None:
        scope = self._memory.scope
        with scope.stores.transaction():
            scope.check(sources)
            for note in (note for note in notes if scope.origins.has_any(note.id)):
                scope.origins.add(note.id, sources.origin)

    def near(self, text: str) -> list[Note]:
        """Return the current notes that are most like this text."""
        return self._notes.search(text, NEIGHBOURS)

    def _write(self, title: str, text: str, outdated: list[Note], **metadata: str) -> Note:
        """The new note goes first, so that a crash leaves both versions rather than neither."""
        new = self._notes.add(title, text, {**metadata, "created_at": self._memory.stamps.now().isoformat()})
        for old in outdated:
            self._notes.mark_replaced(old, new)
        return new


def _holds(note: Note, sentence: str) -> bool:
    """Whether a note has this sentence, as it was said or as the prompt shows it."""
    return any(_is_same(held, sentence) for text in (note.text, str(note)) for held in judge.sentences_of(text))


def _is_same(one: str, other: str) -> bool:
    """Say whether two texts differ only in spacing, punctuation and ordinary capitals."""
    return words(one) == words(other) and WORD.findall(wording(one)) == WORD.findall(wording(other))
