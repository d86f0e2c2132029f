"""Forgetting reaches what was derived, and the bytes of the file. What a model forgets can be restored."""

from datetime import timedelta
from pathlib import Path

import pytest

from helpers import Agent, Toolbox, WorkingMemory, execute_tool, register_common_tools
from helpers.agent.extensions.episodes import RecordEpisodes
from helpers.agent.extensions.learning import LearnFacts
from helpers.errors import NotFoundError
from helpers.stamps import PinnedStamps
from tests.support.model_server import call

SECRET = "quokkaz"  # a stemmer leaves it whole, so it is also what the keyword index holds


@pytest.fixture
def clock():
    return PinnedStamps("forgetting")


@pytest.fixture
def memory(open_as, clock):
    return open_as("ana", stamps=clock)


@pytest.fixture
def tools(memory):
    register_common_tools(toolbox := Toolbox(memory))
    return toolbox


def tell_secret(memory):
    """A message in the thread "secret", and one of everything that can be made from it. Returns its id."""
    memory.write_entity("Marta", "person", "a colleague")
    id = memory.write_conversational_memory(f"My locker is {SECRET}", "user", "secret")
    origin = {"thread_id": "secret", "message_ids": [id]}
    memory.write_summary(f"Locker {SECRET}", f"About {SECRET}", "secret", [id])
    fact = memory.remember(f"Locker {SECRET}", **origin)
    memory.write_entity("Marta", "person", f"knows {SECRET}", attributes={"code": SECRET}, **origin)
    memory.write_entity(SECRET, "place", **origin)
    memory.entities.relate("Marta", "opens", SECRET, **origin)
    memory.episodes.write(f"Open {SECRET}", "Opened", **origin)
    memory.write_workflow(f"Open {SECRET}", ["open"], "Opened", **origin)
    memory.write_tool_log("open", {"code": SECRET}, "Opened", **origin)
    memory.write_knowledge_base(f"Note {SECRET}", **origin)
    memory.checkpoints.begin(id, "secret", SECRET)
    memory.jobs.add("facts", {"message_id": id, "text": SECRET}, "secret")
    found = memory.write_tool_log("search_memory", {"query": "locker"}, f"{fact}: Locker {SECRET}", "other")
    memory.write_tool_log("read_tool_log", {"log_id": found}, f"Locker {SECRET}", "other")
    memory.search(SECRET, "conversation")
    return id


def everything(memory):
    stores = [store.documents() for store in memory.stores.get_all_vector_stores().values()]
    return repr([stores, memory.conversation.all(), memory.tool_log.all(), memory.state.all()]).lower()


def on_disk(memory):
    """Whether the secret is in the bytes of a SQLite file or its log. Oracle's files are out of reach."""
    path = getattr(memory.stores.database, "path", Path("nowhere"))
    return any(SECRET[1:].encode() in file.read_bytes() for file in path.parent.glob(f"{path.name}*") if file.is_file())


@pytest.mark.parametrize("by", ["id", "thread", "expiry", "user"])
def test_nothing_is_left_in_records_indexes_caches_or_bytes(memory, clock, embeddings, monkeypatch, by):
    kept = memory.write_conversational_memory("Hello", "user", "other")
    id = tell_secret(memory)
    memory.expire(id, clock.time + timedelta(days=1))
    assert memory.forget_expired() == 0
    assert SECRET in everything(memory) and on_disk(memory) == (memory.stores.database.kind == "sqlite")
    clock.time += timedelta(days=1)
    ways = {"id": lambda: memory.forget(id), "thread": lambda: memory.forget_thread("secret")}
    assert (ways | {"expiry": memory.forget_expired, "user": memory.forget_user})[by]()
    assert SECRET not in everything(memory) and id not in everything(memory)
    assert not on_disk(memory)
    if by != "user":
        assert memory.get(kept) and memory.entities.named("Marta").notes == ["a colleague"]
    asked = []
    monkeypatch.setattr(embeddings, "embed_query", lambda text: asked.append(text) or [1.0] * embeddings.size)
    memory.stores.embeddings.embed_query(SECRET)
    assert asked == [SECRET]


def test_another_user_is_untouched(memory, open_as):
    ben = open_as("ben", stamps=PinnedStamps("forgetting"))  # so that even the ids are the same
    id = tell_secret(memory)
    tell_secret(ben)
    before = everything(ben)
    memory.trash.put(id), memory.forget(id), memory.forget_thread("secret"), memory.forget_user()
    assert everything(ben) == before


def test_a_real_turn_leaves_nothing_once_its_thread_is_forgotten(memory, tools, llm, model_server):
    entity = {"name": SECRET.title(), "type": "place", "description": "a locker"}
    model_server.script(call("store_memory", text=f"Locker {SECRET}"), "Noted.")
    model_server.script({"facts": [f"The user's locker is {SECRET}."], "entities": [entity]}, {"verdicts": []})
    agent = Agent(memory, llm, tools, extensions=[LearnFacts(), RecordEpisodes()])
    agent.call_agent(f"Note down a fact: my locker is {SECRET.title()}", "t")
    assert all(kind.all() for kind in (memory.facts, memory.entities, memory.episodes))
    memory.forget(memory.conversation.all("t")[0].id)
    assert SECRET not in everything(memory) and not on_disk(memory)


def test_what_was_also_said_elsewhere_stays_until_that_goes_too(memory):
    for thread in ("a", "b"):
        memory.remember("Avoids peanuts", thread_id=thread)
        memory.write_entity("Marta", "person", "a colleague", thread_id=thread)
    assert memory.forget_thread("a") == 0
    assert len(memory.facts.all() + memory.entities.all()) == 2
    assert memory.forget_thread("b") == 2
    assert memory.state.all() == memory.facts.store.documents() == []


def test_the_current_fact_takes_its_history_and_an_old_one_goes_alone(memory):
    ids = [memory.remember(f"Desk {SECRET} {number}", "desk") for number in range(3)]
    assert memory.forget(ids[0])
    assert [fact.id for fact in memory.facts.history("desk")] == ids[1:]
    assert memory.forget(ids[2])
    assert SECRET not in everything(memory) and not on_disk(memory)


def test_forgetting_a_correction_s_thread_lets_the_earlier_fact_hold_again(memory):
    old = memory.remember("Desk 4A", "desk", thread_id="a")
    memory.remember("Desk 9C", "desk", thread_id="b")
    memory.forget_thread("b")
    assert [fact.id for fact in memory.facts.all()] == [fact.id for fact in memory.facts.history("desk")] == [old]


def test_an_expired_fact_is_not_served_even_before_it_is_erased(memory, clock):
    id = memory.remember(f"Door code {SECRET}", expires_at=clock.time + timedelta(hours=1))
    assert memory.facts.recall("door code")
    clock.time += timedelta(hours=1)
    assert memory.facts.recall("door code") == []
    assert (memory.forget_expired(), memory.find(id), memory.state.all()) == (1, None, [])
    with pytest.raises(NotFoundError):
        memory.expire(id, clock.time)


def snapshot(memory):
    kinds = (memory.conversation, memory.tool_log, memory.facts, memory.episodes, memory.workflows)
    records = [record for kind in (*kinds, memory.knowledge_base) for record in kind.all()]
    entities = [(e.name, sorted(e.notes), e.attributes, e.relations) for e in memory.entities.all()]
    return sorted(map(repr, records)), entities, memory.facts.history("desk")


@pytest.mark.parametrize("kind", ["conversation", "entities", "facts", "episodes", "workflows", "knowledge_base"])
def test_the_trash_restores_a_record_and_all_that_went_with_it(memory, kind):
    memory.remember("Desk 4A", "desk"), memory.remember("Desk 9C", "desk")
    tell_secret(memory)
    memory.summaries.clear()
    before, id = snapshot(memory), getattr(memory, kind).all()[0].id
    assert memory.trash.put(id) and memory.find(id) is None
    assert [each.id for each in memory.trash.all()] == [id]
    memory.trash.restore(id)
    assert (snapshot(memory), memory.trash.all()) == (before, [])
    memory.forget_thread("secret")  # origins came back too
    assert SECRET not in everything(memory)


@pytest.mark.parametrize("how", ["a week", "empty", "id", "thread"])
def test_the_trash_is_erased_too(memory, clock, how):
    memory.trash.put(id := tell_secret(memory))
    clock.time += timedelta(days=7)
    ways = {"a week": memory.forget_expired, "empty": memory.trash.empty, "id": lambda: memory.forget(id)}
    (ways | {"thread": lambda: memory.forget_thread("secret")})[how]()
    assert SECRET not in everything(memory) and not on_disk(memory)
    with pytest.raises(NotFoundError, match="trash"):
        memory.trash.restore(id)


def test_the_model_finds_facts_and_episodes_and_forgets_only_its_user_s_and_not_for_good(memory, tools, open_as):
    ids = [memory.remember("Owns a kayak"), memory.episodes.write("Repair kayak", "Done")]
    bens = open_as("ben").remember("Owns a canoe")
    found = execute_tool(tools, "search_memory", {"query": "kayak"}).result
    assert all(id in found for id in ids)
    statuses = [execute_tool(tools, "forget_memory", {"memory_id": id}).status for id in (*ids, bens)]
    assert statuses == ["ok", "ok", "error"] and open_as("ben").get(bens)
    assert execute_tool(tools, "search_memory", {"query": "kayak"}).result == "Nothing was found."
    memory.trash.restore(ids[0])
    assert memory.facts.current(ids[0]).content == "Owns a kayak"


def test_the_answer_goes_with_its_question_and_comes_back_with_it(memory, llm, model_server):
    agent = Agent(memory, llm, extract_entities=False)
    model_server.script(f"Noted: {SECRET}.", "Hello.")
    agent.call_agent(f"My locker is {SECRET}", "t"), agent.call_agent("Hi", "t")
    question, answer, *others = before = memory.conversation.all("t")
    memory.remember(f"Locker {SECRET}", thread_id="t", message_ids=[answer.id])
    memory.trash.put(question.id)
    assert (memory.conversation.all("t"), memory.facts.all()) == (others, [])
    memory.trash.restore(question.id)
    assert sorted(map(repr, memory.conversation.all("t"))) == sorted(map(repr, before))
    memory.forget(question.id)
    assert SECRET not in everything(memory) and not on_disk(memory)


def test_the_turn_that_forgets_a_message_keeps_its_checkpoint(memory, tools, llm, model_server):
    id = memory.write_conversational_memory(f"My locker is {SECRET}", "user", "t")
    model_server.script(call("forget_memory", memory_id=id), "Done.")
    agent = Agent(memory, llm, tools, extract_entities=False)

    def pause_after_the_tool(event):
        return event.kind == "tool_result" and agent.pause("t")

    assert agent.call_agent("Forget my locker", "t", on_event=pause_after_the_tool).status == "paused"
    assert agent.resume("t").answer == "Done."
    memory.trash.restore(id)
    assert memory.get(id) and memory.checkpoints.all() == []


def test_a_job_goes_with_the_record_that_it_names(memory):
    id = memory.remember("Owns a kayak")
    memory.jobs.add("translate", {"id": id, "text": SECRET})
    other = memory.jobs.add("tidy")
    memory.forget(id)
    assert [job.id for job in memory.jobs.all()] == [other]


def test_a_search_in_the_trash_does_not_keep_what_is_forgotten_for_good(memory, tools):
    kayak, locker = memory.remember("Owns a kayak"), memory.remember(f"Owns a kayak locker, {SECRET}")
    assert SECRET in execute_tool(tools, "search_memory", {"query": "kayak"}).result
    memory.trash.put(kayak)
    memory.forget(locker)
    memory.trash.restore(kayak)
    assert memory.get(kayak) and SECRET not in everything(memory) and not on_disk(memory)


@pytest.fixture
def ask(memory, llm, model_server):
    """`ask(thread, tool, **arguments)` is a turn in which the model calls one task tool. Returns the request's id."""
    agent = Agent(memory, llm, extensions=[WorkingMemory(memory)], extract_entities=False)

    def ask(thread_id, tool, **arguments):
        model_server.script(call(tool, **arguments), "Done.")
        assert agent.call_agent(f"Please {tool}", thread_id).steps[0].status == "ok"
        return memory.conversation.all(thread_id)[-2].id

    return ask


@pytest.mark.parametrize("by", ["message", "thread", "id"])
def test_a_task_goes_with_its_origin_and_takes_its_notes_and_its_episode(memory, ask, by):
    request = ask("a", "start_task", description="Empty my locker")
    [task] = memory.tasks.all()
    ask("b", "edit_task_notes", task_id=task.id, note=SECRET)
    ask("b", "complete_task", task_id=task.id, outcome="Emptied")
    memory.workflows.clear()  # those of thread b, which were made from its own messages
    ways = {"message": lambda: memory.forget(request), "thread": lambda: memory.forget_thread("a")}
    assert (ways | {"id": lambda: memory.forget(task.id)})[by]()
    assert memory.tasks.all() == memory.episodes.all() == []
    assert SECRET not in everything(memory) and not on_disk(memory)


@pytest.mark.parametrize("completed", [False, True])
def test_a_task_loses_only_what_the_forgotten_thread_wrote_on_it(memory, ask, completed):
    id = memory.tasks.start("Empty my locker", plan=["open it", "empty it"], thread_id="a")
    ask("b", "edit_task_notes", task_id=id, note=f"Code {SECRET}")
    ask("b", "record_step", task_id=id, observation=f"It is {SECRET}", variables={"code": SECRET})
    ask("a", "edit_task_notes", task_id=id, note="Bring a bag")  # whose result lists both notes
    if completed:
        memory.tasks.complete(id, "Emptied")
    memory.forget_thread("b")
    assert memory.tasks.get(id).notes == ["Bring a bag"]
    assert SECRET not in everything(memory) and not on_disk(memory)


def test_the_trash_restores_a_task_and_what_was_written_on_it(memory, ask):
    started = ask("a", "start_task", description="Empty my locker", plan=["open it"])
    id = memory.tasks.all()[0].id
    jotted = ask("b", "record_step", task_id=id, observation="It is open", variables={"code": "7"})
    before = memory.tasks.all()
    for request in (started, jotted):
        memory.trash.put(request)
        assert memory.tasks.all() != before
        memory.trash.restore(request)
        assert memory.tasks.all() == before


def test_a_second_connection_stops_finding_what_was_forgotten(memory, open_as):
    id, other = tell_secret(memory), open_as("ana")

    def found():
        kinds = ("conversation", "knowledge_base", "workflow", "entity", "summary", "fact", "episode")
        return [kind for kind in kinds if SECRET in repr(other.search(SECRET, kind))]

    assert len(found()) == 7
    memory.forget(id)
    assert found() == []


def test_forgetting_a_file_takes_the_calls_that_quote_it(memory, tools, tmp_path):
    (tmp_path / "notes.txt").write_text(f"My locker is {SECRET}")
    memory.ingest(tmp_path / "notes.txt")
    assert SECRET in execute_tool(tools, "search_memory", {"query": "locker"}).result
    assert memory.files.forget(memory.files.all()[0].source)
    assert SECRET not in everything(memory) and not on_disk(memory)
