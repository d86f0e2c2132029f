"""The prompt with which a small model decides what to do next.

Such a model follows examples better than rules. So the prompt is a series of worked examples, and the real case
comes last, in the same form. The examples never change, which lets a server reuse its work on them.
"""

from collections.abc import Sequence

from ..chat import Json, few_shot
from .situation import ASK, REPLY, Situation

INSTRUCTION = (
    "You choose an assistant's actions. First give the reason. For a task, name the tool and each argument. For a "
    "question, say what memory has. Then list the actions. Do only what is asked, and never make up an argument. Only "
    "a tool can do, save or look up anything. Reply in JSON."
)
MOST_ACTIONS = 4
MUST_ASK = "not given, so I must ask"  # the words in which the examples say that an argument is missing
# Asked for an action instead, a small model may find that the condition is true, and still choose to reply.
CONDITION_SCHEMA = {
    "type": "object",
    "properties": {"reason": {"type": "string", "maxLength": 200}, "condition_is_true": {"type": "boolean"}},
    "required": ["reason", "condition_is_true"],
    "additionalProperties": False,
}

EXAMPLE_TOOLS = (
    "expand_summary(summary_id): Read the messages behind a summary.",
    "find_song(query): Search for a song. Gives its id.",
    "forget_memory(words): Forget something.",
    "get_traffic(road): Tell how busy a road is.",
    "order_taxi(destination, time): Order a taxi.",
    "play_song(song_id): Play a song.",
    "save_note(text): Save a note.",
    "search_memory(query): Search other conversations. Says how many matched.",
)
NURSE = ['fact: The user said: "I am a nurse."']
GYM = ['fact: The user said: "My gym is in Mill Lane."']
IF_CLEAR = "If the bridge is clear, get me a taxi to the park at 4."
IF_JAMMED = "Play s41 if the tunnel is jammed."
TAXI_OFFER = ("user: My flight is at noon.", "assistant: Shall I order a taxi to the airport for 9:00?")

# Each is a situation, the reason and the actions. They are model-written.
EXAMPLES: Sequence[tuple[Situation, str, list[str]]] = (
    (
        Situation("A taxi to my gym at 6, please.", EXAMPLE_TOOLS, GYM),
        "A task: get a taxi, so order_taxi. destination: Mill Lane, from memory. time: 6.",
        ["order_taxi"],
    ),
    (
        Situation("I need a taxi to the harbour.", memory=NURSE),
        "A task: get a taxi, so order_taxi. destination: the harbour. time: not given, so I must ask.",
        [ASK],
    ),
    (
        Situation("Which song did I like so much?", memory=["earlier: user: I love the song Naima."]),
        "A question about a song. Memory says that it is Naima, so I just reply.",
        [REPLY],
    ),
    (
        Situation("Look for Blue Train and play it."),
        "Two tasks. First find_song. query: Blue Train. Then play_song, with the id that it gives.",
        ["find_song", "play_song"],
    ),
    (
        Situation("Can you get me the song Naima?"),
        "A task: get a song, so find_song. query: Naima.",
        ["find_song"],
    ),
    (
        Situation("Fine by me.", conversation=TAXI_OFFER),
        "A yes to my offer, so order_taxi. destination: the airport. time: 9:00.",
        ["order_taxi"],
    ),
    (
        Situation("I'd rather walk.", conversation=TAXI_OFFER),
        "A no to my offer, so I just reply.",
        [REPLY],
    ),
    (
        Situation("Is it busy near my gym?", memory=GYM),
        "A question about traffic. Memory does not say, so get_traffic. road: Mill Lane, from memory.",
        ["get_traffic"],
    ),
    (
        Situation("How old is my nephew?", memory=NURSE),
        "A question about a nephew. Memory does not say, and no tool knows him, so I just reply.",
        [REPLY],
    ),
    (
        Situation("And one to the zoo.", conversation=["user: A taxi to the pool at 5.", "assistant: It is ordered."]),
        "A task: get another taxi, so order_taxi. destination: the zoo. time: 5, as before.",
        ["order_taxi"],
    ),
    (
        Situation("Jot down that I need rice, and how is the ring road?"),
        "Two tasks. First save_note. text: I need rice. Then get_traffic. road: the ring road.",
        ["save_note", "get_traffic"],
    ),
    (
        Situation("Could you make a note?"),
        "A task: make a note, so save_note. text: not given, so I must ask.",
        [ASK],
    ),
    (
        Situation("What did I write before that?", memory=["summary: sum_52 (8 messages): Planning a trip"]),
        "A question about our older messages. Memory has only their summary, so expand_summary. summary_id: sum_52.",
        ["expand_summary"],
    ),
    (
        Situation("When do I take a taxi?", memory=['fact: The user said: "I take a taxi at 7 on Mondays."']),
        "A question about a habit. Memory says that it is at 7 on Mondays, so I just reply.",
        [REPLY],
    ),
    (
        Situation(IF_CLEAR, condition="the bridge is clear"),
        "A condition. First check it: get_traffic. road: the bridge. Only then order_taxi.",
        ["get_traffic", "order_taxi"],
    ),
    (
        Situation(IF_CLEAR, condition="the bridge is clear", results=["get_traffic: The bridge has long queues."]),
        "The result: queues. So the bridge is not clear, and the condition is false. I just reply.",
        [REPLY],
    ),
    (
        Situation(IF_JAMMED, condition="the tunnel is jammed", results=["get_traffic: The tunnel is at a standstill."]),
        "The result: a standstill. So the tunnel is jammed, and the condition is true. Now play_song.",
        ["play_song"],
    ),
    (
        Situation("Find So What and play it.", results=["find_song: So What has the id s8."]),
        "No condition. The second task is left, so play_song. song_id: s8.",
        ["play_song"],
    ),
    (
        Situation("I'd like you to forget where my gym is.", memory=GYM),
        "A task: forget something, so forget_memory. words: gym.",
        ["forget_memory"],
    ),
    (
        Situation("I don't go to that gym any more, it got too dear.", memory=GYM),
        "A remark. It asks for nothing, so I just reply.",
        [REPLY],
    ),
    (
        Situation("How many times have I complained about fares?", memory=["earlier: user: Fares are so high."]),
        "A question about a count. Memory shows only some, so search_memory. query: fares.",
        ["search_memory"],
    ),
    (
        Situation("What did we talk about on Friday?", memory=["earlier: [2026-05-08] user: Is jazz hard to learn?"]),
        "A question about an earlier day. Memory has its messages, so I just reply.",
        [REPLY],
    ),
    (
        Situation("Give me the key points of it.", memory=["knowledge_base: (Taxi booklet) Fares rise at midnight."]),
        "A question about the booklet. Memory quotes the booklet, so I just reply.",
        [REPLY],
    ),
)

# This example comes last whenever there is a summary to expand.
AFTER_A_SUMMARY = (
    Situation(
        "Which song did I name first?",
        memory=["summary: sum_90: 6 messages. The user asked for songs.", "tool_log: play_song(s17): Playing."],
        conversation=["user: Sum up our chat.", "assistant: I have summarized it."],
    ),
    "A question about our older messages. A summary does not have their words, so expand_summary. summary_id: sum_90.",
    ["expand_summary"],
)


def decision_messages(situation: Situation, examples: int = len(EXAMPLES)) -> list[Json]:
    """Return the instruction, this many worked examples, and then `situation`."""
    shown = list(EXAMPLES[:examples])
    if examples == len(EXAMPLES) and situation.has_summary:
        shown.append(AFTER_A_SUMMARY)
    worked = {str(case): {"reason": reason, "actions": actions} for case, reason, actions in shown}
    return few_shot(INSTRUCTION, worked, str(situation))


def decision_schema(tool_names: Sequence[str], fewest: int = 1) -> Json:
    """Return the JSON Schema of a decision. A server that enforces it lets the model name no other action."""
    return {
        "type": "object",
        "properties": {
            "reason": {"type": "string", "maxLength": 200},
            "actions": {
                "type": "array",
                "items": {"enum": [*tool_names, ASK, REPLY]},
                "minItems": fewest,
                "maxItems": MOST_ACTIONS,
            },
        },
        "required": ["reason", "actions"],
        "additionalProperties": False,
    }
