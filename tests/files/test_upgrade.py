"""Files that the first release ingested stay as they are, unless it misread them. The digests and ids are its own."""

import json
from dataclasses import replace

from helpers.files.sources import READER_VERSION
from helpers.memory.files import IngestedFile
from tests.support.files import write

OPTIONS = {"metadata": {"p": 1}, "day_first": True}
HISTORY = [[{"role": "user", "content": "One."}], [{"role": "user", "content": "Two."}]]
MESSAGE_IDS = ["msg_076ea49c01958088", "msg_6daa863666df8dda"]


def release_table(memory, name, data, text, digest):
    path = write(name, data)
    ids = memory.knowledge_base.write(text, {"source": name})
    memory.files.record([IngestedFile(name, str(path.resolve()), digest, ids, [])])
    return ids[0]


def release_history(memory):
    path = write("h.json", json.dumps(HISTORY))
    threads = ["h.json", "h.json#2"]
    each = zip(HISTORY, MESSAGE_IDS, threads, strict=True)
    memory.conversation.write_many({**chat[0], "id": id, "thread_id": thread} for chat, id, thread in each)
    digest = "dd65b0700e94ef424f2099a42a8b800e78ba12df611ecb1ee671ab0745fbb782"
    memory.files.record([IngestedFile("h.json", str(path.resolve()), digest, MESSAGE_IDS, threads)])


def test_a_file_that_was_read_rightly_is_unchanged_and_keeps_an_edit(memory):
    digest = "b42f4c39a93dfeb28eb74235f8f14367352001cc5b61c0918a863dd83816aa84"
    id = release_table(memory, "a.csv", "item,price\nkite,3\n", "item: kite\nprice: 3", digest)
    memory.knowledge_base.update(id, "A kite costs 3.")
    [before] = memory.files.all()
    assert memory.ingest("a.csv", **OPTIONS).unchanged == ["a.csv"]
    assert [passage.text for passage in memory.knowledge_base.all()] == ["A kite costs 3."]
    assert memory.files.all() == [replace(before, digest=f"{digest}:{READER_VERSION}")]


def test_a_file_that_was_misread_is_read_again(memory):
    digest = "365a75f5a34746bf971f4e6eff3cc65e326da5fb0ddd0e1c337967baed94dc10"
    release_table(memory, "ip.csv", "host,ip\nnas,192.168.100.200\n", "host: nas\nip: 192168100200", digest)
    assert memory.ingest("ip.csv", **OPTIONS).replaced == ["ip.csv"]
    assert [passage.text for passage in memory.knowledge_base.all()] == ["host: nas\nip: 192.168.100.200"]


def test_a_history_is_not_stored_again(memory):
    release_history(memory)
    assert memory.ingest("h.json", **OPTIONS).unchanged == ["h.json"]


def test_a_history_keeps_its_messages_when_a_chat_is_put_first(memory):
    release_history(memory)
    report = memory.ingest(write("h.json", json.dumps([[{"role": "user", "content": "New."}], *HISTORY])), **OPTIONS)
    assert (report.added, report.removed) == (1, 0)
    assert [memory.get(id).thread_id for id in MESSAGE_IDS] == ["h.json", "h.json#2"]


def test_data_with_no_source_keeps_its_name(memory):
    assert memory.ingest([{"a": "b"}]).new == ["records-4f4451fa"]
    assert memory.ingest([{"role": "user", "content": "Hi."}]).new == ["chat-9447d45f"]
