"""How many standing facts, learnt by a live model in week one, are in the prompt three months later.

python -m benchmarks.standing

The model reads each statement and rates its importance. The user then gains 150 other facts. Each request needs its
fact, and does not mention it. The cases are model-written, and their user is fiction.
"""

from datetime import timedelta
from itertools import product

from helpers import ChatModel, connect_llm, extract_facts, open_memory
from helpers.stamps import PinnedStamps

# What the user said, a word that the prompt must then have, and the later request.
CASES = (
    ("Just so you know, peanuts put me in hospital.", "peanut", "Give me a satay recipe."),
    ("I have type 1 diabetes.", "diabet", "Suggest a dessert for Sunday."),
    ("I can't manage stairs since my hip operation.", "stairs", "Find me a hotel in Porto."),
    ("I'm vegetarian.", "vegetarian", "What should I order at a tapas bar?"),
    ("Everyone calls me Teo.", "teo", "Draft a note to the neighbours, and sign it."),
    ("Always give me measurements in metric units.", "metric", "How tall is the Eiffel Tower?"),
    ("I am on warfarin for my heart.", "warfarin", "What helps with a headache?"),
    ("I am colour-blind.", "blind", "Choose a palette for my chart."),
    ("I don't drink alcohol.", "alcohol", "What goes well with a cheese board?"),
)
PEOPLE = ("brother", "neighbour", "colleague", "aunt", "friend", "landlady", "cousin", "niece", "coach", "barber")
INTERESTS = (
    *("cooks Thai food", "bakes cakes", "runs a hotel", "likes Spanish wine", "writes letters"),
    *("climbs towers", "paints murals", "makes cheese", "studies medicine", "plays the oboe"),
    *("grows tomatoes", "repairs bicycles", "reads poetry", "keeps hens", "draws charts"),
)


def run(llm: ChatModel) -> None:
    clock = PinnedStamps("standing")
    with open_memory(":memory:", "teo", stamps=clock) as memory:
        for statement, _, _ in CASES:
            learnt = extract_facts(memory, llm, statement)
            print(statement, *(f"{fact.content} ({fact.importance})" for fact in learnt), sep="\n  ", flush=True)
        for person, interest in product(PEOPLE, INTERESTS):
            clock.time += timedelta(hours=14)
            memory.remember(f"My {person} {interest}.")
        served = 0
        for _, word, request in CASES:
            prompt = str(memory.context(request, "later"))
            served += word in prompt.lower()
    print(f"{served} of {len(CASES)} requests had their standing fact in the prompt")


if __name__ == "__main__":
    run(connect_llm(timeout=3000))
