"""WhatsApp and Slack exports become dated messages with their speakers, and no field of a chat is dropped."""

import json
import zipfile
from datetime import UTC, datetime

import pytest

from tests.support.files import write

SAID = [("Rita", "Dinner at mine?"), ("Omar", "Yes.\nNote: I am allergic to nuts.")]


def said(memory):
    return [(message.name, message.content) for message in memory.conversation.all()]


def whatsapp(start, messages=SAID):
    return "".join(f"{start}{name}: {text}\n" for name, text in messages)


def zipped(name, files):
    with zipfile.ZipFile(write(name, b""), "w") as archive:
        for member, text in files.items():
            archive.writestr(member, text)
    return name


@pytest.mark.parametrize(
    "start",
    [
        "[31/01/2026, 14:05:00] ",
        "\u200e[1/31/26, 2:05:00\u202fPM] ",
        "1/31/26, 2:05 PM - ",
        "31.01.26, 14:05 - ",
        "31/1/2026 2:05 p. m. - ",
        "[2026-01-31 14.05.00] ",
    ],
)
def test_a_whatsapp_chat_from_any_phone(memory, start):
    report = memory.ingest(write("_chat.txt", whatsapp(start)))
    assert said(memory) == SAID and not report.warnings and memory.knowledge_base.all() == []
    assert {message.timestamp for message in memory.conversation.all()} == {datetime(2026, 1, 31, 14, 5, tzinfo=UTC)}


def test_a_whatsapp_zip_with_a_notice(memory):
    chat = "31/01/2026, 14:00 - Rita added Omar\n" + whatsapp("31/01/2026, 14:05 - ")
    memory.ingest(zipped("chat.zip", {"WhatsApp Chat with Rita.txt": chat, "IMG-1.jpg": ""}))
    assert said(memory) == [(None, "Rita added Omar"), *SAID]


def test_a_date_in_doubt_is_named_and_the_option_corrects_it(memory):
    path = write("_chat.txt", whatsapp("[02/03/2026, 14:05:00] "))
    assert "set day_first" in memory.ingest(path).warnings["_chat.txt"][0]
    memory.ingest(path, day_first=False)
    assert [message.timestamp.month for message in memory.conversation.all()] == [2, 2]


def test_an_export_that_starts_later_keeps_the_earlier_messages(memory):
    lines = [f"[{day}/01/2026, 14:05:00] Rita: Day {day}.\n" for day in range(20, 24)]
    memory.ingest(write("_chat.txt", "".join(lines[:3])))
    report = memory.ingest(write("_chat.txt", "".join(lines[1:])))
    assert (report.added, report.removed, len(said(memory)), len(memory.conversation.threads())) == (1, 0, 4, 1)


def test_a_chat_in_another_spelling_is_named_and_a_diary_is_prose(ingested):
    assert "read as plain text" in ingested("a.txt", whatsapp("[2026/1/31 下午2:05:00] "))[1]
    [passage], warning = ingested("b.txt", "31/01/2026 14:05 - Flew the kite.\n31/01/2026 16:00 - Went home.")
    assert "Flew" in passage.text and warning == ""


def test_a_programs_log_is_no_chat(ingested):
    [passage], _ = ingested("a.txt", "[2026-01-31 14:05:00] INFO: Started.\n[2026-01-31 14:05:01] ERROR: Stopped.")
    assert "ERROR: Stopped." in passage.text


DAY = [
    {"type": "message", "user": "U01", "ts": "1769868300.000100", "text": "Nuts &amp; raisins, <@U02>?"},
    {"type": "message", "user": "U02", "ts": "1769868360.000200", "text": "No: <https://example.com|see this>"},
]
SLACK = {
    "users.json": json.dumps([{"id": "U01", "real_name": "Rita"}, {"id": "U02", "profile": {"real_name": "Omar"}}]),
    "lunch/2026-01-31.json": json.dumps(DAY),
}


@pytest.mark.parametrize("is_zipped", [True, False])
def test_a_slack_export(memory, is_zipped):
    for name, text in SLACK.items():
        write(f"slack/{name}", text)
    assert not memory.ingest(zipped("slack.zip", SLACK) if is_zipped else "slack").warnings
    assert said(memory) == [("Rita", "Nuts & raisins, @Omar?"), ("Omar", "No: see this (https://example.com)")]
    first = memory.conversation.all()[0]
    assert (first.timestamp.isoformat()[:16], first.metadata["title"]) == ("2026-01-31T14:05", "lunch")


def test_slack_speakers_without_names_are_reported(ingested):
    assert "only an id: U01, U02" in ingested("day.json", json.dumps(DAY))[1]


@pytest.mark.parametrize("roles", [["user", "user"], ["user", "admin"]])
def test_records_that_have_a_role_and_a_content_keep_their_other_fields(ingested, roles):
    rows = [
        {"author": name, "role": role, "content": "Hi.", "stars": 4} for name, role in zip("AB", roles, strict=True)
    ]
    passages, _ = ingested("t.json", json.dumps(rows))
    assert [passage.metadata["fields"] for passage in passages] == rows


def test_a_chat_keeps_its_other_fields(memory):
    turns = [{"role": "user", "content": "Late?", "order": 17}, {"role": "assistant", "content": "No."}]
    report = memory.ingest([{"customer": "Rita", "messages": turns}], source="tickets")
    fields = [message.metadata["fields"] for message in memory.conversation.all()]
    assert fields == [{"customer": "Rita", "order": 17}, {"customer": "Rita"}]
    assert "customer, order" in report.warnings["tickets"][0]
