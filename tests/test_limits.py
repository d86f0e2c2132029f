"""Past a stated limit comes a refusal that names it, without the memory that reading the input would take."""

import io
import itertools
import json
import os
import subprocess
import sys
import zipfile

import pytest

from helpers import InvalidInputError
from helpers.checks import MAX_DEPTH, MAX_TEXT_LENGTH
from helpers.files import limits
from helpers.paths import ROOT
from tests.support.files import workbook, write
from tests.support.papers import pdf

# Once everything is imported, the process may grow by only 100 MB.
UNDER_A_CAP = """
import json, resource
import docling.backend.html_backend, langchain_text_splitters, openpyxl, psutil, pypdf
from helpers import open_memory
from tests.support.embeddings import BagOfWords
memory = open_memory("capped.db", embeddings=BagOfWords())
memory.write_knowledge_base("Warm up.")
cap = psutil.Process().memory_info().vms + 100_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
report = memory.ingest("in")
print(json.dumps([report.failed, report.new]))
"""


def workbook_with_sheet(*blocks):
    """A workbook whose one sheet has these rows, in XML."""
    original = zipfile.ZipFile(io.BytesIO(workbook(s=[["a"]])))
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name in original.namelist():
            with archive.open(name, "w") as member:
                if "sheet1.xml" not in name:
                    member.write(original.read(name))
                    continue
                member.write(b'<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">')
                member.writelines([b"<sheetData>", *blocks, b"</sheetData></worksheet>"])
    return saved.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
def test_oversized_files_are_refused_under_a_memory_cap_and_the_rest_goes_on():
    os.truncate(write("in/huge.txt", ""), limits.MAX_FILE_BYTES + 1)
    write("in/long.pdf", pdf(*["x"] * (limits.MAX_PAGES + 1)))
    write("in/many.json", "[" + "{}," * limits.MAX_CELLS + "{}]")
    write("in/wide.csv", "," * (limits.MAX_CELLS + 1))
    write("in/deep.json", "[" * 1_000_000)
    write("in/deepish.json", '{"a":' * (MAX_DEPTH + 1) + "1" + "}" * (MAX_DEPTH + 1))
    write("in/bomb.xlsx", workbook_with_sheet(*[b" " * 1_000_000] * (limits.MAX_UNPACKED_BYTES // 1_000_000)))
    write("in/wide.xlsx", workbook_with_sheet(*(b'<row><c r="XFD%d"><v>1</v></c></row>' % n for n in range(1, 999))))
    write("in/" + "d/" * (limits.MAX_FOLDER_DEPTH + 1) + "a.txt", "Too deep.")
    write("in/nested.html", "<div>" * 5000 + "Any depth will do.")
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    failed, read = json.loads(subprocess.check_output([sys.executable, "-c", UNDER_A_CAP], env=environment))
    causes = {
        "huge.txt": "100,000,000 bytes",
        "long.pdf": "2,000 pages",
        "many.json": "5,000,000 values",
        "wide.csv": "5,000,000 cells",
        "deep.json": "64 levels",
        "deepish.json": "64 levels",
        "bomb.xlsx": "200,000,000 bytes when unpacked",
        "wide.xlsx": "5,000,000 cells",
        "d": "32 folders",
    }
    reasons = {name.rpartition("/")[2]: why for name, why in failed.items()}
    assert reasons.keys() == causes.keys() and [name for name in causes if causes[name] not in reasons[name]] == []
    assert read == ["in/nested.html"]


def test_an_endless_stream_is_refused(memory):
    with pytest.raises(InvalidInputError, match="200,000 records"):
        memory.ingest(itertools.repeat({"a": "b"}))


@pytest.mark.parametrize(
    ("limit", "name", "content"),
    [
        ("MAX_PASSAGES", "t.txt", " ".join(map(str, range(1000)))),
        ("MAX_PASSAGES", "t.csv", "a,b\n" * 4),
        ("MAX_PASSAGES", "t.json", json.dumps({"messages": [{"role": "user", "content": "hi"}] * 4})),
        ("MAX_CHARACTERS", "t.csv", "a,b\nc,d\n"),
        ("MAX_CHARACTERS", "t.pdf", pdf("Four.")),
    ],
    ids=["passages", "rows", "messages", "cells", "pages"],
)
def test_what_comes_out_of_a_file_is_limited_too(memory, monkeypatch, limit, name, content):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(InvalidInputError, match=f"{name}: It has over 3 "):
        memory.ingest(write(name, content))
    assert memory.files.all() == []


def test_a_folder_of_too_many_files_is_refused_before_any_is_read(memory, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILES", 2)
    for name in "abc":
        write(f"in/{name}.txt", name)
    with pytest.raises(InvalidInputError, match="over 2 files"):
        memory.ingest("in")
    assert memory.files.all() == []


def test_a_message_may_reach_the_limit_but_not_pass_it(memory):
    longest = "x" * MAX_TEXT_LENGTH
    assert memory.get(memory.write_conversational_memory(longest, "user", "t")).content == longest
    with pytest.raises(InvalidInputError, match="10,000,000"):
        memory.write_conversational_memory(longest + "x", "user", "t")


def test_metadata_may_nest_to_the_limit_but_not_past_it(memory):
    nested, endless = {}, {}
    for _ in range(MAX_DEPTH - 1):
        nested = {"a": nested}
    endless["a"] = [endless]
    assert memory.get(memory.write_conversational_memory("hi", "user", "t", metadata=nested)).metadata == nested
    for metadata in ({"a": nested}, endless):
        with pytest.raises(InvalidInputError, match="64 levels"):
            memory.write_knowledge_base("hi", metadata)
