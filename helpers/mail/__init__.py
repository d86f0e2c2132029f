"""An email assistant that learns, on a local mailbox and calendar. See docs/kinds.md."""

from .assistant import MAIL_SYSTEM_PROMPT, MailAssistant
from .calendar import Calendar, Meeting
from .mailbox import Draft, Mail, Mailbox
from .samples import labelled_mail, load_sample_mail
from .triage import Decision, Triage

__all__ = [
    "MAIL_SYSTEM_PROMPT",
    "Calendar",
    "Decision",
    "Draft",
    "Mail",
    "MailAssistant",
    "Mailbox",
    "Meeting",
    "Triage",
    "labelled_mail",
    "load_sample_mail",
]
