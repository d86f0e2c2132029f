"""The email assistant's tools. None of them sends anything, corrects triage or changes the instructions."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field

from ..agent.toolbox import ToolContext
from ..errors import ToolError
from ..memory.manager import MemoryManager
from ..text import escape_for_prompt, one_line
from .calendar import Calendar
from .habits import Aspect, Habits
from .mailbox import MAIL_ID, Mailbox
from .triage import Triage

MailId = Annotated[str, Field(pattern=MAIL_ID)]
LISTED = 20
MAIL_EXAMPLES = {
    "list_mail": ["Do I have any new email?", "What is in my inbox?"],
    "read_mail": ["Open mail_40.", "What does mail_52 say?"],
    "triage_mail": ["Triage mail_40.", "Is mail_52 important?"],
    "draft_reply": ["Draft a reply to mail_40.", "Answer mail_52 and say that I agree."],
    "save_tone": ["Always be formal with Dr Lee.", "Jo likes a playful tone."],
    "check_availability": ["When am I free on Monday?", "Suggest a time for a call tomorrow."],
    "schedule_meeting": ["Schedule a call with Jo on Monday.", "Book an hour with Dr Lee tomorrow."],
    "save_meeting_preference": ["I prefer short meetings.", "Remember that I never meet on Mondays."],
}


def mail_tools(memory: MemoryManager) -> list[Callable[..., str]]:
    """Return the tools that read mail, draft replies and save habits."""
    mailbox = Mailbox(memory)
    habits = Habits(memory)

    def list_mail(page: Annotated[int, Field(ge=1)] = 1) -> str:
        """List the inbox. The newest mail comes first."""
        older = mailbox.all()[::-1][(page - 1) * LISTED :]
        lines = [f"{mail.id} from {mail.name}: {one_line(mail.subject)}" for mail in older[:LISTED]]
        more = [f"Page {page + 1} has older mail."] * (len(older) > LISTED)
        return escape_for_prompt("\n".join(lines + more)) or "There is no mail here."

    def read_mail(mail_id: MailId) -> str:
        """Read one mail."""
        return escape_for_prompt(str(mailbox.get(mail_id)))

    def triage_mail(context: ToolContext, mail_id: MailId) -> str:
        """Judge how much a mail matters. The verdict is ignore, notify or respond."""
        if context.llm is None:
            raise ToolError("Triage needs a model. Use Toolbox(memory, llm=connect_llm()).")
        return f"The verdict on {mail_id} is: {Triage(memory, context.llm).classify(mailbox.get(mail_id)).label}."

    def draft_reply(context: ToolContext, mail_id: MailId, text: str) -> str:
        """Write a reply to a mail. It is saved as a draft.

        Args:
            text: The user's words to the other person, in the tone to use with them.
        """
        draft = mailbox.save_draft(mail_id, text, context.message_ids)
        habits.save_reply(mailbox.get(mail_id), draft.text, **_origin(context))
        return f"Saved a draft to {draft.to}: {draft.text}"

    def save_tone(context: ToolContext, name: str, tone: str) -> str:
        """Remember the tone to use with a person.

        Args:
            name: The person's name or address.
        """
        mail = mailbox.latest_from(name)
        habits.save_tone(mail, tone, **_origin(context))
        return f"Saved the tone for {mail.name}."

    return [list_mail, read_mail, triage_mail, draft_reply, save_tone]


def calendar_tools(memory: MemoryManager) -> list[Callable[..., str]]:
    """Return the tools that read and book the calendar."""
    calendar = Calendar(memory)
    habits = Habits(memory)

    def check_availability(day: str) -> str:
        """Check the calendar for free time.

        Args:
            day: A weekday, or a date as YYYY-MM-DD.
        """
        return calendar.describe_free(day)

    def schedule_meeting(context: ToolContext, title: str, day: str, start: str, minutes: int = 30) -> str:
        """Book a meeting in the calendar.

        Args:
            day: A weekday, or a date as YYYY-MM-DD.
            start: The time as HH:MM. If the request names none, use the time in the meeting preference.
        """
        meeting = calendar.schedule(title, day, start, minutes, context.message_ids)
        return f"Booked: {meeting}."

    def save_meeting_preference(context: ToolContext, preference: str, aspect: Aspect) -> str:
        """Remember a preference about meetings. It replaces the last one about the same aspect.

        Args:
            preference: The user's whole sentence.
        """
        habits.save_preference(aspect, preference, **_origin(context))
        return "Saved the preference."

    return [check_availability, schedule_meeting, save_meeting_preference]


def _origin(context: ToolContext) -> dict[str, Any]:
    return {"thread_id": context.thread_id, "message_ids": context.message_ids}
