"""Finding each student's code in what a learning platform hands over."""

import io
import zipfile
from pathlib import Path

import pytest

from helpers import InvalidInputError
from helpers.course.grading import submissions
from helpers.course.grading.submissions import find_submissions
from tests.support.files import write

CODE = {"erasing.py": b"x = 1"}


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def hand_in(files):
    for name, content in files.items():
        write(f"class/{name}", content)
    return find_submissions(Path("class"))


@pytest.mark.parametrize(
    "files",
    [
        {"Ana/my_agent/erasing.py": b"x = 1", "Ana/conftest.py": b"", "Ana/my_agent/.env": b"", ".DS_Store": b""},
        {"Ana/erasing.py": b"x = 1"},
        {"Ana/my_agent/my_agent/erasing.py": b"x = 1"},
        {"Ana/lessons/my_agent/erasing.py": b"x = 1", "Ana/lessons/solutions/my_agent/tables.py": b""},
        {"Ana.ZIP": zipped({"my_agent/erasing.py": "x = 1", "__MACOSX/my_agent/._erasing.py": ""})},
        {"Ana.zip": zipped({"erasing.py": "x = 1"})},
        {"Ana.zip": zipped({"my_agent\\erasing.py": "x = 1"})},
        {"Ana.zip": zipped({"my_agent/erasing.py": "x = 1", "my_agent/../up.py": "", "my_agent/C:/up.py": ""})},
        {"Ana_assignsubmission_file_/work.zip": zipped({"my_agent (2)/erasing.py": "x = 1"})},
    ],
    ids=["folder", "loose", "Windows", "whole course", "macOS", "loose in a zip", "PowerShell", "odd paths", "Moodle"],
)
def test_the_code_is_found_however_it_was_packed(files):
    [submission] = hand_in(files)
    assert (submission.student, submission.code()) == ("Ana", CODE)


def test_the_platforms_own_zip_needs_no_unpacking():
    inner = zipped({"my_agent/erasing.py": "x = 1"})
    whole = zipped({"Zoë_12_assignsubmission_file/a.zip": inner, "007.zip": inner, "JoseXX.zip": inner})
    write("all.zip", whole.replace(b"JoseXX", "Jose\u0301".encode()))  # as macOS writes it, with no UTF-8 flag
    found = find_submissions(Path("all.zip"))
    assert [(each.student, each.code()) for each in found] == [("007", CODE), ("José", CODE), ("Zoë_12", CODE)]


def test_a_zip_of_the_whole_folder_is_not_taken_for_one_student():
    write("class.zip", zipped({"class/Ana/erasing.py": "", "class/Ben/erasing.py": ""}))
    assert [each.student for each in find_submissions(Path("class.zip"))] == ["Ana", "Ben"]


@pytest.mark.parametrize("wrapper", ["", "Submissions/", "Course/Week 7/"])
@pytest.mark.parametrize("packed", [True, False])
def test_a_wrapper_folder_and_receipts_are_not_students(wrapper, packed):
    files = {
        f"{wrapper}Ana_assignsubmission_file/my_agent/erasing.py": b"x = 1",
        f"{wrapper}Ana_assignsubmission_onlinetext/text.html": b"",
        f"{wrapper}Ben.zip": zipped({"my_agent/erasing.py": "x = 1"}),
        f"{wrapper}Ben_receipt.txt": b"",
        "index.html": b"",
    }
    for name, content in files.items():
        write(f"all/{name}", content)
    write("all.zip", zipped(files))
    left_out = []
    found = find_submissions(Path("all.zip" if packed else "all"), left_out.append)
    assert [(each.student, each.code()) for each in found] == [("Ana", CODE), ("Ben", CODE)]
    assert sorted(left_out) == ["'Ana_assignsubmission_onlinetext'", "'Ben_receipt.txt'", "'index.html'"]


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"Ana.zip": b"not a zip"}, "cannot be read"),
        ({"Ana.rar": b""}, "neither a folder nor a zip"),
        ({"Ana/essay.txt": b""}, "0 folders"),
        ({"Ana/my_agent/erasing.py": b"", "Ana/old/my_agent/erasing.py": b""}, "2 folders"),
        ({"Ana.zip": zipped({"my_agent/erasing.py": "#" * 600, "my_agent/hybrid.py": "#" * 600})}, "is over"),
    ],
)
def test_an_unusable_submission_says_why(files, reason, monkeypatch):
    monkeypatch.setattr(submissions, "MAX_BYTES", 1000)
    [submission] = hand_in(files)
    with pytest.raises(InvalidInputError, match=reason):
        submission.code()
