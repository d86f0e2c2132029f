"""The benchmarks' plumbing, on tiny inputs. No figure is checked here, and nothing is timed."""

import json
import subprocess
from contextlib import closing

import pytest
from typer.testing import CliRunner

from benchmarks import chats, corrections, days, embedders, hnsw, locomo, prefix, recall, speed, toole
from helpers import InvalidInputError
from helpers.course.cli.main import app
from helpers.evaluation import Question
from tests.support.models import FunctionModel

SAMPLE = {
    "conversation": {
        "session_1_date_time": "1:56 pm on 8 May, 2023",
        "session_1": [
            {"speaker": "Ana", "dia_id": "D1:1", "text": "Look!", "blip_caption": "a red kite"},
            {"speaker": "Ben", "dia_id": "D1:2", "text": "I filed my tax."},
        ],
        "session_2_date_time": "2:00 pm on 9 May, 2023",
    },
    "observation": {"session_1_observation": {"Ana": [["Ana has a red kite.", "D1:1"]]}},
    "qa": [
        *({"question": "Which kite?", "evidence": ["D1:1; D1:2", "D9:9"], "category": n} for n in range(1, 6)),
        {"question": "Lost?", "evidence": ["D9:9"], "category": 1},
    ],
}


@pytest.fixture(autouse=True)
def _no_real_embedder(monkeypatch, embeddings):
    monkeypatch.setattr(recall, "load_embeddings", lambda: embeddings)


def rows(capsys):
    lines = [line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines() if line.startswith("| ")]
    return {name: cells for name, *cells in lines}


def test_locomo_keeps_speaker_date_and_caption_and_only_questions_with_evidence(memory):
    questions = locomo.load(memory, SAMPLE)
    first, second = memory.conversation.all()
    assert (first.name, first.content, first.timestamp.hour) == ("Ana", "Look! [Image: a red kite]", 13)
    assert [set(question.evidence) for question in questions] == [{first.id, second.id}] * 4


def test_locomo_counts_turns(tmp_path, capsys):
    (tmp_path / "locomo10.json").write_text(json.dumps([SAMPLE, SAMPLE]))
    locomo.main(["--data", str(tmp_path)])
    table = rows(capsys)
    assert table["Keyword"] == ["0.500"] * 7 and table["Hybrid (the default)"] == ["1.000"] * 7
    assert table["`memory.context`"] == ["1.000"] * 7


def test_a_day_is_asked_about_in_three_ways(tmp_path, capsys):
    (tmp_path / "locomo10.json").write_text(json.dumps([SAMPLE, SAMPLE]))
    days.main(["--data", str(tmp_path)])
    assert list(rows(capsys).values())[1:] == [["1.000"] * 3] * 3


def test_the_prefix_benchmark_learns_its_statements_and_counts_only_new_tokens(memory):
    measured = prefix.converse(memory, SAMPLE)
    assert {fact.content for fact in memory.facts.all()} == {*prefix.STATEMENTS, "Ana has a red kite."}
    assert all(0 < turn.new_tokens < turn.tokens / 2 for turn in measured)


def test_each_language_has_the_same_number_of_facts_and_each_title_exists():
    assert {len(pairs) for pairs in embedders.PAIRS.values()} == {15}
    titles = [paper["title"] for paper in embedders.load_papers()][: embedders.PAPERS]
    assert all(any(words in title for title in titles) for words in embedders.TITLE_WORDS.values())


def test_a_context_counts_only_the_evidence_that_it_shows_whole(memory):
    short = memory.conversation.write("A red kite.\n# Sold", "user", "a")
    long = memory.conversation.write("My kite is blue. " + "Gulls circle above the boats. " * 60, "user", "b")
    assert {hit.id for hit in memory.context("kite").hits} == {short, long}
    for evidence, share in [([short, long], 0.5), (["kite is blue", "kite is green"], 0.5), ([long], 0)]:
        assert recall.share_in_context(memory, Question("kite", evidence), 2000, []) == share


def test_the_real_locomo_has_1535_questions_that_count(real_data, memory):
    samples = json.loads(real_data("locomo10.json").read_text(encoding="utf-8"))
    assert sum(len(locomo.load(memory, sample)) for sample in samples) == 1535


@pytest.mark.parametrize("module", [locomo, toole])
def test_missing_data_says_where_to_download_it(module):
    with pytest.raises(SystemExit, match="Download"):
        module.main([])


def test_toole_reads_the_original_files_and_augments_a_sample(tmp_path, capsys, monkeypatch):
    (tmp_path / "plugin_des.json").write_text(json.dumps({"A&B": "kites", "Tax": "forms", "Wine": "grapes"}))
    lines = ["Query,Tool", "fly kites,A&B", "fill forms,Tax", "pick grapes,Wine", "both,Tax", "both,Wine", "red,Wine"]
    (tmp_path / "all_clean_data.csv").write_text("\n".join(lines))
    llm = FunctionModel(4000, lambda text: json.dumps({"description": "Useful.", "requests": ["help"]}))
    monkeypatch.setattr(toole, "connect_llm", lambda: llm)
    monkeypatch.setattr(toole, "HALF", 2)
    toole.main(["--data", str(tmp_path), "--augment", "3"])
    table = rows(capsys)
    assert "3 tools, 4 queries" in table and table["Augmented"][-1] == "1.000" and len(llm.requests) == 3


def test_every_question_of_the_chats_is_scored_by_each_search(capsys):
    chats.main([])
    assert {"One vector for each message", "Hybrid (the default)"} < rows(capsys).keys()


def test_a_models_output_is_computed_once_and_kept_apart_from_another_models(tmp_path):
    computed = []
    for model, texts in [("a", ["x", "y", "x"]), ("a", ["y", "z"]), ("b", ["x"])]:
        with closing(recall.Cache(str(tmp_path / "cache.db"))) as cache:
            assert cache.outputs(model, texts, lambda new: computed.append(new) or new) == texts
    assert computed == [["x", "y"], ["z"], ["x"]]


def test_the_speed_benchmark_fills_every_row(tmp_path, capsys):
    speed.run(tmp_path, 20, with_peers=False)
    table = rows(capsys)
    assert table["Times that a turn embeds its question to search"][0] == "1"
    assert {name.split(",")[0] for name in table} >= {"Search", "Writes", "A turn", "Memory"}


def test_the_index_is_compared_with_a_scan_at_each_size(capsys):
    hnsw.main(["300", "100"])
    table = rows(capsys)
    assert list(table) == ["Vectors", "100", "300"] and float(table["300"][-1]) >= 0.95


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], ["chats", "speed", "hnsw"]),
        (["--data", "d"], ["locomo --data d", "toole --data d", "chats", "speed", "hnsw"]),
        (["speed", "--quick", "--help"], ["speed --quick --help"]),
    ],
)
def test_bench_runs_each_benchmark_and_fails_if_one_does(monkeypatch, arguments, expected):
    commands = []
    monkeypatch.setattr(subprocess, "call", lambda command, env: commands.append(command) or len(commands) == 1)
    assert CliRunner().invoke(app, ["bench", *arguments]).exit_code == 1
    assert [" ".join(command[2:]).removeprefix("benchmarks.") for command in commands] == expected


def test_bench_lists_what_can_be_run_and_refuses_the_rest():
    listed = CliRunner().invoke(app, ["bench", "--help"]).output
    assert "locomo" in listed and "workload" not in listed
    for arguments in (["workload"], ["--rerank"]):
        assert isinstance(CliRunner().invoke(app, ["bench", *arguments]).exception, InvalidInputError)


def test_an_answer_counts_only_with_the_new_value_and_without_the_old():
    cases = corrections.CASES
    answers = [cases[0].statement, f"{cases[1].statement} {cases[1].correction}", "Volvos?"]
    counts = corrections.count_answers(answers + [f"It is {case.new.removesuffix('s?')}." for case in cases[3:]])
    assert list(counts.values()) == [17, 1, 1, 1]
