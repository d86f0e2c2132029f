"""The mailbox, the calendar, triage, and the assistant that joins them to the agent."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date, time
from itertools import pairwise

import pytest

from helpers import Agent, InvalidInputError, ModelError, NotFoundError, execute_tool
from helpers.mail import Calendar, Mail, MailAssistant, Mailbox, Triage, labelled_mail, load_sample_mail
from helpers.mail.triage import LABELS
from helpers.stamps import PinnedStamps
from tests.support.model_server import call

PITCH = Mail("Vera", "vera@example.com", "Software demo", "Our software saves hours. Call?")
OTHER_PITCH = Mail("Max", "max@example.com", "Software demo", "Our software saves money.")
OUTAGE = Mail("IT", "it@example.com", "Printers", "Every printer on floor two stays offline until Wednesday noon.")


@pytest.fixture
def memory(open_as):
    """Ana's sample mail and meetings, on Tuesday 1 September 2026."""
    load_sample_mail(memory := open_as("ana", stamps=PinnedStamps("seed")))
    return memory


def assistant(memory, llm):
    return Agent(memory, llm, extract_entities=False, extensions=[MailAssistant(memory)])


def says(label):
    return {"answer": label}


def test_mail_drafts_and_meetings_persist_and_repeats_add_nothing(memory, open_as):
    for text in ["Monday.", "Friday.", "Friday."]:
        Mailbox(memory).save_draft("mail_2", text)
        Mailbox(memory).receive(PITCH)
        load_sample_mail(memory)
    again = open_as("ana")
    assert [(d.to, d.subject, d.text) for d in Mailbox(again).drafts()] == [
        ("tom.berg@example.com", "Re: Slides", "Friday.")
    ]
    assert (len(Mailbox(again).all()), len(Calendar(again).meetings())) == (7, 4)


def test_bad_mail_is_refused(memory):
    for fields in [("A", "nobody", "s", "b"), ("A", "a@example.com", None, "b"), ("A", "a@example.com", "s", "b", "7")]:
        with pytest.raises(InvalidInputError):
            Mail(*fields)
    with pytest.raises(InvalidInputError, match="Another mail has the id"):
        Mailbox(memory).receive(Mail("A", "a@example.com", "s", "b", "mail_1"))
    with pytest.raises(InvalidInputError, match="Expected a Mail"):
        Mailbox(memory).receive("Hello")
    with pytest.raises(NotFoundError):
        Mailbox(memory).save_draft("mail_99", "Hello")


def test_odd_mail_is_kept(memory):
    odd = Mail("", "氷@example.com", "", "\ud800 \x00 氷")
    assert Mailbox(memory).receive(odd) == Mailbox(memory).receive(odd)
    assert Mailbox(memory).get(odd.id) == odd and odd.body == "\ufffd \x00 氷"


def test_a_shared_name_is_not_guessed(memory):
    mailbox = Mailbox(memory)
    assert mailbox.latest_from("tom").id == "mail_6"
    mailbox.receive(Mail("Tom Berg", "impostor@example.org", "Hi", "It is me."))
    with pytest.raises(InvalidInputError, match=r"impostor@example\.org"):
        mailbox.latest_from("Tom Berg")
    assert mailbox.latest_from("TOM.BERG@example.com").id == "mail_6"


@pytest.mark.parametrize(("start", "minutes"), [("10:45", 30), ("11:15", 15), ("12:59", 5), ("9am", 480)])
def test_a_clash_is_refused_with_the_free_times(memory, start, minutes):
    with pytest.raises(InvalidInputError, match=r"clashes with .* free from 09:00 to 11:00 and from 13:00 to 17:00"):
        Calendar(memory).schedule("Budget", "Thursday", start, minutes)
    assert len(Calendar(memory).meetings("2026-09-03")) == 2


def test_meetings_may_touch_and_lie_outside_working_hours(memory):
    calendar = Calendar(memory)
    for start, minutes in [("1 PM", 60), ("7:00", 150), (time(18), 30), ("16:30", 60)]:
        calendar.schedule("Budget", date(2026, 9, 3), start, minutes)
    assert calendar.free("thursday") == [(time(9, 30), time(11)), (time(14), time(16, 30))]
    assert [calendar.date_of(day).day for day in ["today", "Tuesday", "tomorrow", "Monday"]] == [1, 1, 2, 7]


@pytest.mark.parametrize(
    "bad",
    [
        {"day": "someday"},
        {"day": "2026-02-30"},
        {"day": "2026-08-31"},
        {"start": "25:00"},
        {"start": "10:00+02:00"},
        {"start": 10},
        {"minutes": 0},
        {"minutes": 10**12},
        {"title": " "},
    ],
)
def test_a_bad_meeting_is_refused(memory, bad):
    with pytest.raises(InvalidInputError):
        Calendar(memory).schedule(**{"title": "Budget", "day": "Monday", "start": "10:00", **bad})
    assert len(Calendar(memory).meetings()) == 4


def test_cancelling_frees_the_time(memory):
    calendar = Calendar(memory)
    calendar.cancel(lecture := calendar.meetings("Wednesday")[0])
    assert calendar.free("Wednesday") == [(time(9), time(17))]
    with pytest.raises(NotFoundError, match="Lecture"):
        calendar.cancel(lecture)


def test_concurrent_bookings_never_overlap(memory):
    def book(n):
        with suppress(InvalidInputError):
            return Calendar(memory).schedule(f"Meeting {n}", "Monday", time(9 + n // 4, 15 * (n % 4)), 45)

    with ThreadPoolExecutor(4) as pool:
        booked = set(filter(None, pool.map(book, range(12))))
    meetings = Calendar(memory).meetings("Monday")
    assert booked == set(meetings) and len(meetings) > 1
    assert all(first.end <= second.start for first, second in pairwise(meetings))


def test_a_correction_becomes_an_example_for_similar_mail_only(memory, llm, model_server):
    triage = Triage(memory, llm)
    triage.correct(PITCH, "ignore")
    model_server.script(says("ignore"), says("notify"))
    similar, unlike = triage.classify(OTHER_PITCH), triage.classify(OUTAGE)
    assert (similar.label, [example.task for example in similar.examples]) == ("ignore", [str(PITCH)])
    example, asked = model_server.requests[0].messages[-1]["content"].split("Now label this one.")
    assert str(PITCH) in example and 'labelled "ignore"' in example and str(OTHER_PITCH) in asked
    assert (unlike.label, unlike.examples) == ("notify", []) and "Vera" not in model_server.requests[1].text
    assert len(memory.episodes.all()) == 1  # the model's own guesses are never examples


def test_the_latest_correction_of_a_mail_stands(memory, llm, model_server):
    triage = Triage(memory, llm)
    for label in ["ignore", "notify", "notify"]:
        triage.correct(PITCH, label)
    assert [episode.outcome for episode in memory.episodes.all()] == ["notify"]
    assert triage.classify(PITCH).label == "notify" and model_server.requests == []


def test_triage_follows_its_own_instructions_and_reads_only_the_start_of_a_long_mail(memory, llm, model_server):
    memory.instructions.write("Mail from IT is news.", name="triage")
    model_server.script(says("notify"))
    Triage(memory, llm).classify(Mail("IT", "it@example.com", "Log", "line\n" * 100_000))
    assert model_server.requests[0].messages[0]["content"].endswith("Mail from IT is news.")
    assert len(model_server.requests[0].text) < 3000


def test_triage_refuses_a_bad_label_from_the_user_or_the_model(memory, llm, model_server):
    with pytest.raises(InvalidInputError, match="ignore, notify, respond"):
        Triage(memory, llm).correct(PITCH, "spam")
    model_server.script({"answer": "urgent"})
    with pytest.raises(ModelError, match="urgent"):
        Triage(memory, llm).classify(PITCH)


def test_the_held_out_mail_is_apart_from_the_rest():
    parts = [labelled_mail(part) for part in ("test", "learn", "develop")]
    bodies = [mail.body for part in parts for mail, _ in part]
    assert len(parts[0]) >= 30 and len(set(bodies)) == len(bodies)
    assert all({label for _, label in part} == set(LABELS) for part in parts)


def test_the_agent_reads_checks_books_and_drafts(memory, llm, model_server):
    model_server.script(
        call("list_mail"),
        call("read_mail", mail_id="mail_1"),
        call("triage_mail", mail_id="mail_1"),
        says("respond"),
        call("check_availability", day="Thursday"),
        call("schedule_meeting", title="Budget", day="Thursday", start="11:30"),
        call("schedule_meeting", title="Budget", day="Thursday", start="14:00"),
        call("draft_reply", mail_id="mail_1", text="See you at two."),
    )
    listed, read, verdict, free, clash, *_ = assistant(memory, llm).call_agent("Deal with Priya.", "t").steps
    assert listed.result.endswith("mail_1 from Priya Nair: Budget") and "go through the budget" in read.result
    assert "respond" in verdict.result and "13:00 to 17:00" in free.result and "Lab meeting" in clash.error
    assert str(Calendar(memory).meetings("Thursday")[-1]) == "Budget, Thursday 2026-09-03, 14:00 to 14:30"
    assert [draft.text for draft in Mailbox(memory).drafts()] == ["See you at two."]


def test_a_long_inbox_is_listed_in_pages(memory, llm):
    for n in range(15):
        Mailbox(memory).receive(Mail("A", "a@example.com", f"Number {n}", ""))
    toolbox = assistant(memory, llm).toolbox
    first, second, third = (execute_tool(toolbox, "list_mail", {"page": page}).result for page in (1, 2, 3))
    assert first.endswith("Page 2 has older mail.") and second == "mail_1 from Priya Nair: Budget"
    assert third == "There is no mail here."


@pytest.fixture
def taught(memory, llm, model_server):
    model_server.script(
        call("save_meeting_preference", preference="Mornings.", aspect="time of day"),
        call("save_meeting_preference", preference="Never on Mondays.", aspect="day of the week"),
        call("save_meeting_preference", preference="Afternoons.", aspect="time of day"),
        call("save_tone", name="Tom", tone="playful"),
        call("draft_reply", mail_id="mail_2", text="By Friday noon."),
    )
    assert not any(step.error for step in assistant(memory, llm).call_agent("Take notes.", "taught").steps)


def test_a_new_thread_knows_the_preferences_the_tone_and_the_previous_reply(taught, open_as, llm):
    agent = assistant(open_as("ana", stamps=PinnedStamps("later")), llm)
    to_tom, to_priya = (str(agent.call_agent(f"Answer {id}.", id).prompt) for id in ["mail_6", "mail_1"])
    assert all(text in to_tom for text in ["Afternoons", "Mondays", "playful", "By Friday noon", "I lost your answer"])
    assert "Mornings" not in to_tom and "Afternoons" in to_priya and "playful" not in to_priya


def test_a_habit_is_shown_once_and_goes_with_the_switch_for_facts(taught, memory, llm):
    memory.remember("Meeting rooms need a key.")
    agent, query = assistant(memory, llm), "Which meeting preference?"
    shown = str(agent.what_if(query, "new", without=["earlier", "workflow"]).prompt)
    assert shown.count("Afternoons") == 1 and "need a key" in shown
    assert "Afternoons" not in str(agent.what_if(query, "new", without=["earlier", "workflow", "fact"]).prompt)


def test_what_is_known_of_one_sender_stays_out_of_a_reply_to_another(taught, memory, llm):
    def prompt(query):
        return str(assistant(memory, llm).what_if(query, "new", without=["earlier", "workflow"]).prompt)

    assert "playful" in prompt("Which tone to use with Tom Berg?")
    assert "playful" not in prompt("Which tone to use with mail_1?")


def test_forgetting_the_thread_forgets_what_it_taught(taught, memory):
    memory.forget_thread("taught")
    assert memory.facts.all() == []


def test_two_users_see_nothing_of_each_other(taught, memory, open_as, llm, model_server):
    Triage(memory, llm).correct(PITCH, "ignore")
    ben = open_as("ben", stamps=PinnedStamps("ben"))
    model_server.script(call("read_mail", mail_id="mail_2"))
    result = assistant(ben, llm).call_agent("Answer Tom's mail_2, and suggest a meeting.", "taught")
    assert "no mail" in result.steps[0].error
    assert not any(text in str(result.prompt) for text in ["Afternoons", "playful", "Friday", "slides"])
    assert Mailbox(ben).all() == Mailbox(ben).drafts() == Triage(ben, llm).examples(PITCH) == []
    assert Calendar(ben).schedule("Gym", "Thursday", "11:00") not in Calendar(memory).meetings()
    with pytest.raises(InvalidInputError):
        Agent(ben, llm, extensions=[MailAssistant(memory)])

    memory.forget_user()
    assert Mailbox(memory).all() == Mailbox(memory).drafts() == Calendar(memory).meetings() == []
    assert len(Calendar(ben).meetings()) == 1
