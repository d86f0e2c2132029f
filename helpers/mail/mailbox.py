"""One user's mail and drafts, kept in their memory's database. Nothing is ever sent."""

import re
from dataclasses import asdict, dataclass

from ..checks import check_name, check_text
from ..errors import InvalidInputError, NotFoundError
from ..memory.manager import MemoryManager
from ..memory.origins import Sources
from ..stamps import content_id
from ..text import one_line

MAIL_ID = r"^mail_[0-9a-f]+$"


@dataclass(frozen=True)
class Mail:
    """One received message."""

    sender: str
    address: str
    subject: str
    body: str
    id: str = ""  # by default a hash of the rest, so that a mail that arrives twice is one mail

    def __post_init__(self) -> None:
        if "@" not in check_name(self.address, "The sender's address"):
            raise InvalidInputError(f"{self.address!r} is not an email address. Use one like priya@example.com.")
        for part in ("sender", "subject", "body"):
            object.__setattr__(self, part, check_text(getattr(self, part), f"The {part}", blank=True))
        if not self.id:
            object.__setattr__(self, "id", content_id("mail", self.address, self.sender, self.subject, self.body))
        if not re.fullmatch(MAIL_ID, check_name(self.id, "The mail's id")):
            raise InvalidInputError(f"{self.id!r} cannot be a mail's id. Leave it out, or use one like mail_12.")

    @property
    def name(self) -> str:
        """What to call the sender."""
        return one_line(self.sender, 80) or self.address

    def __str__(self) -> str:
        return f"From: {self.name}\nSubject: {one_line(self.subject, 200)}\n{self.body}"


@dataclass(frozen=True)
class Draft:
    """A reply that has been written, and not sent."""

    mail_id: str
    to: str
    subject: str
    text: str


class Mailbox:
    """Keeps a user's mail and drafts in their memory."""

    def __init__(self, memory: MemoryManager) -> None:
        self._memory = memory
        self._state = memory.state

    def receive(self, mail: Mail) -> str:
        """Put a mail in the inbox, unless it is there already, and return its id."""
        added = self._state.add("mail", check_mail(mail).id, asdict(mail))
        if not added and self.get(mail.id) != mail:
            raise InvalidInputError(f"Another mail has the id {mail.id}. Leave the id out, or choose a new one.")
        return mail.id

    def all(self) -> list[Mail]:
        """The inbox, in order of arrival."""
        return [Mail(**state.value) for state in self._state.all("mail")]

    def find(self, mail_id: str) -> Mail | None:
        state = self._state.get("mail", mail_id)
        return Mail(**state.value) if state else None

    def get(self, mail_id: str) -> Mail:
        if (mail := self.find(mail_id)) is None:
            raise NotFoundError(f"There is no mail {mail_id!r} in this user's inbox. List the inbox to see the ids.")
        return mail

    def latest_from(self, who: str) -> Mail:
        """The newest mail from an address, or from the one sender who has these words in their name."""
        words = set(check_text(who, "The name").casefold().split())
        latest = {mail.address.casefold(): mail for mail in self.all()}
        if mail := latest.get(who.strip().casefold()):
            return mail
        found = [mail for mail in latest.values() if words <= set(re.split(r"[\s,]+", mail.sender.casefold()))]
        if not found:
            raise NotFoundError(f"There is no mail from {who!r}. List the inbox to see the senders.")
        if len(found) > 1:
            addresses = ", ".join(mail.address for mail in found[:10])
            raise InvalidInputError(f"{who!r} could be any of {addresses}. Give the address.")
        return found[0]

    def save_draft(self, mail_id: str, text: str, sources: Sources | None = None) -> Draft:
        """Store a reply, in place of any earlier draft for that mail. It can only be addressed to the sender."""
        mail = self.get(mail_id)
        subject = mail.subject if mail.subject.lower().startswith("re:") else f"Re: {mail.subject}"
        draft = Draft(mail.id, mail.address, subject, check_text(text, "The draft").strip())
        drafts = self._memory.drafts
        [saved] = self._memory.scope.save(
            drafts, [drafts.new(mail.id, asdict(draft))], Sources() if sources is None else sources
        )
        return Draft(**saved.value)

    def drafts(self) -> list[Draft]:
        return [Draft(**state.value) for state in self._state.all("drafts")]


def check_mail(mail: object) -> Mail:
    """Return `mail`, or raise an error if it is not a `Mail`."""
    if not isinstance(mail, Mail):
        raise InvalidInputError(
            f"Expected a Mail, not a {type(mail).__name__}. Use Mail(sender, address, subject, body)."
        )
    return mail
