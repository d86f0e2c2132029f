"""`memory.add`, as somebody with a loop of their own calls it."""

import pytest
from openai.types.chat import ChatCompletionMessage

from helpers import InvalidInputError
from helpers.stamps import content_id
from tests.support.histories import assistant, said, talk, user

CALL = {"id": "c1", "type": "function", "function": {"name": "get_gate", "arguments": '{"flight": "TP12"}'}}
WITH_A_TOOL = [
    {"role": "system", "content": "Be brief."},
    {"role": "developer", "content": "Be kind."},
    user([{"type": "text", "text": "Which gate?"}, {"type": "image_url", "image_url": {"url": "x"}}], name="ana"),
    ChatCompletionMessage(role="assistant", content=None, tool_calls=[CALL]),
    {"role": "tool", "tool_call_id": "c1", "content": "Gate B120"},
    ChatCompletionMessage(role="assistant", content="It is B120."),
]
TALK = [user("Hi"), assistant("Tea?"), user("yes"), assistant("Sure?"), user("yes"), assistant("Sure?"), user("yes")]


@pytest.mark.parametrize("way", ["at once", "growing", "one by one"])
def test_a_turn_with_a_tool_is_stored_once_with_its_origins(memory, way):
    ends = range(1, len(WITH_A_TOOL) + 1)
    batches = {
        "at once": [WITH_A_TOOL, WITH_A_TOOL],
        "growing": [WITH_A_TOOL[:end] for end in ends for _ in range(2)],
        "one by one": [[message] for message in WITH_A_TOOL],
    }
    ids = [id for batch in batches[way] for id in memory.add(batch, "t")]
    assert said(memory) == ["Which gate?\n[image_url]", "It is B120."]
    assert memory.get(ids[0]).name == "ana"
    [call] = memory.tool_log.all()
    assert (call.tool, call.arguments, call.result, call.status) == ("get_gate", {"flight": "TP12"}, "Gate B120", "ok")
    memory.forget(ids[0])
    assert said(memory) == memory.tool_log.all() == []


@pytest.mark.parametrize(
    "batches",
    [
        [TALK[:end] for end in range(1, 8)],
        [TALK[:1], TALK[:3], TALK[:5], TALK],
        [[message] for message in TALK],
        [TALK[:2], TALK[2:4], TALK[4:6], TALK[6:]],
        [TALK[:3], TALK[1:5], TALK[3:]],
    ],
    ids=["history", "history by turns", "new", "new by turns", "window"],
)
def test_nothing_is_doubled_or_lost(memory, batches):
    for batch in batches:
        memory.add(batch, "t")
    assert said(memory) == [message["content"] for message in TALK]


def test_a_repeated_yes_is_new_even_as_the_whole_thread(memory):
    for _ in range(3):
        memory.add([user("yes")], "t")
    assert said(memory) == ["yes"] * 3


def test_a_history_does_not_bring_back_what_was_forgotten(memory):
    history = [*TALK[:2], user("My code is 4821"), assistant("4821, noted.")]
    memory.forget(memory.add(history, "t")[2])
    memory.add([*history, user("Bye")], "t")
    assert said(memory) == ["Hi", "Tea?", "Bye"]
    memory.forget_thread("t")
    assert len(memory.add(history, "t")) == 4


@pytest.mark.parametrize(
    "bad",
    [
        "Hi",
        {"content": "Hi"},
        {"role": "user", "text": "Hi"},
        user(7),
        user([{"type": "text", "text": 7}]),
        assistant(None, tool_calls=[{"id": "c1"}]),
        {"role": "tool", "content": "No id"},
        {"role": "tool", "tool_call_id": "unknown", "content": "No call"},
    ],
)
def test_bad_input_stores_nothing(memory, bad):
    with pytest.raises(InvalidInputError, match="Nothing was stored"):
        memory.add([*WITH_A_TOOL, bad], "t")
    assert said(memory) == memory.tool_log.all() == []
    assert len(memory.add(WITH_A_TOOL, "t")) == 2


def test_a_wrong_model_is_refused_before_anything_is_stored(memory):
    with pytest.raises(InvalidInputError, match="OpenAI client"):
        memory.add(TALK, "t", llm="gpt")
    assert said(memory) == []


IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def with_images(history, placeholder):
    """Only the latest question keeps its image."""

    def shown(at, message):
        extra = [IMAGE] if at >= len(history) - 2 else placeholder
        return user([{"type": "text", "text": message["content"]}, *extra]) if at % 2 == 0 else message

    return [shown(at, message) for at, message in enumerate(history)]


def with_summary(history, *reply):
    return [user(f"Summary of {len(history)} messages"), *reply, *history[-6:]] if len(history) > 8 else history


TRIMS = {
    "first and last": lambda history: history[:2] + history[2:][-10:],
    "first question and last": lambda history: history[:1] + history[1:][-5:],
    "last three": lambda history: history[-3:],
    "images stripped": lambda history: with_images(history, []),
    "images replaced": lambda history: with_images(history, [{"type": "text", "text": "(image removed)"}]),
    "images replaced, in a window": lambda history: with_images(history, [{"type": "text", "text": "(none)"}])[-6:],
    "summary": with_summary,
    "acknowledged summary": lambda history: with_summary(history, assistant("Understood.")),
    "old answers cut": lambda history: [
        assistant(each["content"][:8] + "...") if at % 2 and at < len(history) - 1 else each
        for at, each in enumerate(history)
    ],
}


@pytest.mark.parametrize("answers", ["different", "the same"])
@pytest.mark.parametrize("trim", TRIMS)
def test_a_trimmed_history_stores_each_message_once(memory, trim, answers):
    history = talk(8)
    if answers == "the same":
        history[1::2] = [assistant("That is fine by me.")] * 8
    for end in range(2, len(history) + 1, 2):
        memory.add(TRIMS[trim](history[:end]), "t")
    assert [text.partition("\n")[0] for text in said(memory)] == [message["content"] for message in history]
    assert memory.trash.all() == []


@pytest.mark.parametrize("way", ["by turns", "by halves", "growing"])
def test_new_turns_are_kept_although_a_server_gives_each_call_the_same_id(memory, way):
    questions = ["Which gate?", "And now?", "Which gate?"]
    for question in questions:
        turn = [user(question), *WITH_A_TOOL[3:]]
        parts = {"by turns": [turn], "by halves": [turn[:1], turn[1:]], "growing": [turn[:2], turn[:3], turn]}
        for messages in parts[way]:
            memory.add(messages, "t")
    assert said(memory)[::2] == questions and len(said(memory)) == 6 and len(memory.tool_log.all()) == 3


def test_a_new_exchange_is_not_taken_for_a_stripped_image(memory):
    memory.add([user([IMAGE]), assistant("Nice.")], "t")
    assert len(memory.add([user("I like tea."), assistant("Nice.")], "t")) == 2


def test_a_history_may_leave_out_or_clear_old_tool_calls(memory):
    memory.add(WITH_A_TOOL, "t")
    cleared = {**WITH_A_TOOL[4], "content": "[cleared]"}
    memory.add([*WITH_A_TOOL[:4], cleared, WITH_A_TOOL[5], *talk(1)], "t")
    memory.add([WITH_A_TOOL[2], WITH_A_TOOL[5], *talk(2)], "t")
    assert len(said(memory)) == 6 and [call.result for call in memory.tool_log.all()] == ["Gate B120"]


@pytest.mark.parametrize("before", [0, 1, 3])
def test_a_regenerated_answer_replaces_the_old_one(memory, before):
    history = [*talk(before), user("Name a fruit.")]
    old = memory.add([*history, assistant("Quince.")], "t")[-1]
    assert memory.add([*history, assistant("Medlar.")], "t").trashed == [old]
    assert said(memory)[2 * before :] == ["Name a fruit.", "Medlar."]
    memory.trash.restore(old)
    assert "Quince." in said(memory)


@pytest.mark.parametrize("answer", ["Noted.", "Rome it is."])
@pytest.mark.parametrize("later", [0, 2])
def test_an_edit_takes_the_old_branch_and_its_facts_to_the_trash(memory, answer, later):
    ids = memory.add([*talk(1), user("I live in Oslo."), assistant("Noted."), *talk(later, 5)], "t")
    memory.remember("I live in Oslo.", thread_id="t", message_ids=[ids[2]])
    memory.add([*talk(1), user("I live in Rome."), assistant(answer)], "t")
    assert said(memory)[2:] == ["I live in Rome.", answer]
    assert "Oslo" not in str(memory.context("Where do I live?"))
    memory.trash.restore(ids[2])
    assert [fact.content for fact in memory.facts.all()] == ["I live in Oslo."]


@pytest.mark.parametrize("at", [0, 2])
def test_a_message_that_is_edited_in_place_keeps_its_place(memory, at):
    history = talk(4)
    memory.add(history, "t")
    history[at] = user("I have changed my mind.")
    memory.add(history, "t")
    assert said(memory) == [message["content"] for message in history]


def test_a_history_that_could_be_read_in_two_ways_loses_nothing_unless_it_is_said_to_be_whole(memory):
    memory.add(talk(3), "t")
    assert memory.add(talk(2), "t") == [] and len(said(memory)) == 6
    memory.add(talk(1, 7), "t")
    assert len(said(memory)) == 8 and memory.trash.all() == []
    memory.add(talk(1, 9), "t", mode="whole")
    assert said(memory) == [message["content"] for message in talk(1, 9)]


def test_an_application_that_keeps_the_first_exchange_may_drop_all_the_rest(memory):
    history = talk(6)
    memory.add(history[:8], "t")
    memory.add(history[:2] + history[6:10], "t")
    memory.add(history[:2] + history[10:], "t")
    assert len(said(memory)) == 12


def test_ids_decide_where_messages_have_them(memory):
    for id in "ab":
        for _ in range(2):
            memory.add([user("yes", id=id), assistant("Done.", id=f"{id}2")], "t")
    assert said(memory) == ["yes", "Done."] * 2
    memory.add([user("no", id="a")], "t")
    assert said(memory) == ["no", "yes", "Done."]
    assert memory.conversation.all("t")[0].metadata == {"message_id": "a"}


def test_ids_that_are_made_up_for_each_call_are_ignored(memory):
    for turns in (1, 2, 3):
        memory.add([{**message, "id": f"{turns}-{at}"} for at, message in enumerate(talk(turns))], "t")
    assert len(said(memory)) == 6


@pytest.mark.parametrize("shortened", ["Answer...", "(an answer)"])
def test_a_changed_earlier_answer_does_not_bring_back_what_was_forgotten(memory, shortened):
    history = [*talk(1), user("My PIN is 1987."), assistant("Noted.")]
    memory.forget(memory.add(history, "t")[2])
    history[1] = assistant(shortened)
    memory.add([*history, *talk(1, 1)], "t")
    assert said(memory) == [message["content"] for message in talk(2)]


@pytest.mark.filterwarnings("ignore:The messages numbered")
def test_a_forgotten_message_does_not_return_with_its_branch(memory):
    secret = [*talk(1), user("My PIN is 1987."), assistant("1987, noted.")]
    memory.forget(memory.add(secret, "t")[2])
    memory.add(talk(2), "t")
    memory.add([*secret, *talk(1, 5)], "t")
    assert "1987" not in str(said(memory)) and len(said(memory)) == 4


def test_the_caller_is_told_when_a_forgotten_request_gets_a_new_answer(memory):
    history = [*talk(1), user("My PIN is 1987.")]
    memory.forget(memory.add([*history, assistant("Noted.")], "t")[2])
    with pytest.warns(UserWarning, match=r"numbered \[4\] were not stored"):
        assert memory.add([*history, assistant("1987 it is.")], "t").left_out == [4]
    assert len(said(memory)) == 2
    assert len(memory.add([history[-1], assistant("Noted again.")], "t")) == 2  # the user has said it again


def test_messages_that_were_written_in_another_way_are_known_and_never_trashed(memory):
    for message in talk(2):
        memory.write_conversational_memory(message["content"], message["role"], "t")
    assert len(memory.add(talk(3), "t")) == 2
    memory.write_conversational_memory("A note.", "user", "t")
    assert len(memory.add(talk(4), "t")) == 2 and len(said(memory)) == 9


def test_the_hashes_of_format_2_still_keep_a_forgotten_message_out(memory):
    history = [*talk(1), user("My PIN is 1987."), assistant("Noted."), *talk(1, 1)]
    for message in talk(2):
        memory.write_conversational_memory(message["content"], message["role"], "t")
    seen = [content_id("item", each["role"], each["content"], None, None) for each in history]
    memory.state.put("added", "t", {"seen": seen}, "t")
    memory.add([*history[:-1], assistant("Another.")], "t")
    assert said(memory)[2:] == [history[-2]["content"], "Another."]
