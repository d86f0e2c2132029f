"""Working out what to store for a file that has been read, given what it gave before.

A file's record lists every passage and message that it gave. One that is no longer in memory was forgotten. It stays
on the list, and is not stored again.
"""

from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import replace
from typing import Any

from ..checks import check_text
from ..memory.files import FileMemory, IngestedFile
from ..memory.knowledge import Passage
from ..stamps import content_id
from ..text import one_line
from . import fingerprints, limits
from .chunks import chunks
from .content import Chat, Content, Part
from .limits import check_limit
from .sources import Source, same_input
from .threads import Likeness, match_threads, name_threads

PASSAGES = ""  # stands where a thread's name would, among a record's fingerprints


class Change:
    """The passages and messages to store for one file, those to remove, and the file's new record."""

    def __init__(
        self,
        files: FileMemory,
        old: IngestedFile,
        source: Source,
        metadata: dict[str, Any],
        thread_id: str | None,
        forgotten_elsewhere: Set[str],
    ) -> None:
        content = source.read()
        self.old = old
        self.warnings = content.warnings
        self.passages: list[Passage] = []
        self.messages: list[dict[str, Any]] = []
        self.is_same_input = same_input(old.digest, source.digest)
        self._files = files
        self._metadata = {**metadata, "source": source.name}
        self._stored = files.stored(old)
        self.forgotten = old.forgotten(self._stored)
        self._forgotten_elsewhere = forgotten_elsewhere
        self._ids: dict[str, None] = {}  # of all that the file gives or keeps
        self._fingerprints: dict[str, dict[str, str]] = {}

        self._add_passages(content.parts)
        self._add_chats(content, thread_id or source.name[-240:])
        known = {id for group in old.fingerprints.values() for id in group}
        self.unrecognised = self.forgotten - self._ids.keys() - known  # forgotten, and perhaps back in other words
        self.stale = sorted(self._stored - self._ids.keys())
        self._keep_forgotten()
        threads = [thread for thread in self._fingerprints if thread != PASSAGES]
        self.new = IngestedFile(source.name, source.path, source.digest, list(self._ids), threads, self._fingerprints)

    @property
    def added(self) -> set[str]:
        """Return the ids of what is not in memory yet."""
        return self._ids.keys() - self._stored - self.forgotten

    @property
    def unfinished(self) -> IngestedFile:
        """Return the record to keep while this is stored: no digest, and both the old ids and the new."""
        return replace(
            self.new,
            digest=None,
            ids=[*self.new.ids, *self.stale],
            threads=list(dict.fromkeys(self.old.threads + self.new.threads)),
            settled=sorted(set(self.new.ids) - self.added),
        )

    def _note(self, id: str, group: str, fingerprint: str | None) -> None:
        self._ids[id] = None
        if fingerprint is not None:
            self._fingerprints.setdefault(group, {})[id] = fingerprint

    def _keep_forgotten(self) -> None:
        for group, known in self.old.fingerprints.items():
            for id, fingerprint in known.items():
                if id in self.forgotten and id not in self._ids:
                    self._note(id, group, fingerprint)
        for id in sorted(self.unrecognised):
            self._note(id, PASSAGES, "")

    # Passages

    def _add_passages(self, parts: list[Part]) -> None:
        """Add the passages. Ids follow from the text and the source, as `write_knowledge_base`'s do.

        Prose that repeats under the same headings is kept once. Rows that read alike are all kept.
        """
        prefix = self._files.knowledge_base.prefix
        forgotten_sentences = self._forgotten_sentences()
        rows_with: Counter[str] = Counter()  # how many rows so far have had each text
        for part in parts:
            is_row = "row" in part.metadata
            for chunk in dict.fromkeys(chunks(part)):
                text = check_text(chunk, "A passage", blank=True)
                id = content_id(prefix, text, self.old.source)
                own_text = text.removeprefix(part.headings)
                if is_row:
                    rows_with[id] += 1
                    id = id if rows_with[id] == 1 else content_id(prefix, text, self.old.source, rows_with[id])
                elif forgotten_sentences and id not in self._stored and id not in self.forgotten:
                    # An edit moves the borders between passages, so forgotten text can turn up in a new one.
                    rest = fingerprints.without_sentences(own_text, part.headings, forgotten_sentences)
                    if not rest:
                        continue
                    text = text.removesuffix(own_text) + rest
                    own_text = rest
                    id = content_id(prefix, text, self.old.source)
                if id in self._ids:
                    continue
                sentences = None if is_row else " ".join(fingerprints.of_sentences(own_text, part.headings))
                self._note(id, PASSAGES, sentences)
                if id not in self.forgotten:
                    about = {**part.metadata, **self._metadata, "chunk": len(self._ids)}
                    self.passages.append(Passage(id, text, about))
            check_limit(len(self._ids), limits.MAX_PASSAGES, "passages")
        if self.is_same_input:
            self._keep_edits()

    def _forgotten_sentences(self) -> set[str]:
        """Return the fingerprints of the sentences that only forgotten passages had."""
        known = self.old.fingerprints.get(PASSAGES, {})
        gone = {sentence for id in self.forgotten for sentence in known.get(id, "").split()}
        return gone and gone - {sentence for id in self._stored for sentence in known.get(id, "").split()}

    def _keep_edits(self) -> None:
        """Keep what the user has changed in a passage, when only the readers are new."""
        stored = self._files.passages([passage.id for passage in self.passages])
        for position, passage in enumerate(self.passages):
            if old := stored.get(passage.id):
                self.passages[position] = replace(old, metadata=old.metadata | passage.metadata)

    # Chats

    def _add_chats(self, content: Content, name: str) -> None:
        if not content.chats:
            return
        known, likenesses = self._old_threads()
        said = [list(fingerprints.of_messages(map(_said, chat.messages))) for chat in content.chats]
        chats = [Likeness(chat.id, frozenset(its)) for chat, its in zip(content.chats, said, strict=True)]
        matches = match_threads(chats, likenesses)
        threads = name_threads(matches, set(known), name)
        for chat, its_fingerprints, match, thread in zip(content.chats, said, matches, threads, strict=True):
            before = known[match] if match else {}
            self._add_chat(chat, its_fingerprints, thread, before)
            if chat.is_log and chat.messages and match == thread:
                self._keep_earlier_messages(chat, set(its_fingerprints), thread, before)
        matched = set(matches)
        self._keep_threads({thread: messages for thread, messages in known.items() if thread not in matched})

    def _old_threads(self) -> tuple[dict[str, dict[str, str]], dict[str, Likeness]]:
        """Return each thread's fingerprints by message, with those of forgotten messages, and its likeness."""
        known = {}
        likenesses = {}
        for thread in self.old.threads:
            stored = [message for message in self._files.conversation.all(thread) if message.id in self._stored]
            # A message that came with no time was given the time at which it was stored.
            said = [(m.role, m.content, None if m.timestamp == m.created_at else m.timestamp) for m in stored]
            found = dict(zip([message.id for message in stored], fingerprints.of_messages(said), strict=True))
            recorded = self.old.fingerprints.get(thread, {})
            found |= {id: one for id, one in recorded.items() if id in self._stored or id in self.forgotten}
            if found:
                known[thread] = found
                chat_id = stored[-1].metadata.get("conversation_id") if stored else None
                likenesses[thread] = Likeness(chat_id, frozenset(found.values()))
        return known, likenesses

    def _add_chat(self, chat: Chat, said: list[str], thread: str, before: dict[str, str]) -> None:
        forgotten = {fingerprint for id, fingerprint in before.items() if id in self.forgotten}
        labels = {key: value for key, value in (("conversation_id", chat.id), ("title", chat.title)) if value}
        for position, id in enumerate(self._message_ids(chat, thread)):
            has_new_id = said[position] in forgotten and id not in self._stored  # as after an edit further up
            if has_new_id or id in self._forgotten_elsewhere:
                self.forgotten.add(id)
            self._note(id, thread, said[position])
            if id not in self.forgotten:
                fields = {"fields": chat.fields[position]} if position in chat.fields else {}
                about = {**labels, **fields, **self._metadata}
                text = {"content": chat.texts[position]} if position in chat.texts else {}
                self.messages.append(
                    {**chat.messages[position], **text, "id": id, "thread_id": thread, "metadata": about}
                )

    def _message_ids(self, chat: Chat, thread: str) -> Iterator[str]:
        """Yield ids that each follow from the one before, so that an edit replaces the rest and keeps their order.

        A log's messages are ordered by their own times, so there an id follows from its message alone.
        """
        prefix = self._files.conversation.prefix
        seen: Counter[tuple[str, ...]] = Counter()
        id = thread
        for message in chat.messages:
            values = tuple(map(str, message.values()))
            seen[values] += 1
            id = content_id(prefix, thread, *values, seen[values]) if chat.is_log else content_id(prefix, id, *values)
            yield id

    def _keep_earlier_messages(self, chat: Chat, said: set[str], thread: str, before: dict[str, str]) -> None:
        """Keep the messages from before an export's start. Slack and WhatsApp may export only the latest ones."""
        start = min(message["timestamp"] for message in chat.messages)
        for message in self._files.conversation.all(thread):
            if message.id in before and message.timestamp <= start and before[message.id] not in said:
                self._note(message.id, thread, before[message.id])

    def _keep_threads(self, absent: dict[str, dict[str, str]]) -> None:
        """Keep the conversations that the file no longer has. They may be in no other place now."""
        for thread, known in absent.items():
            for id, fingerprint in known.items():
                self._note(id, thread, fingerprint)
        if kept := [thread for thread, known in absent.items() if known.keys() & self._stored]:
            self.warnings.append(
                f"These conversations are no longer in it, and were kept: {one_line(', '.join(kept), 300)}. "
                "To erase one, use forget_thread()."
            )


def _said(message: dict[str, Any]) -> fingerprints.Said:
    return message["role"], message["content"], message["timestamp"]
