"""The decks, and the exported slides and pages."""

import re
from urllib.parse import urlsplit

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from helpers import InvalidInputError
from helpers.course.cli.notebooks import arrange, lesson_paths, read_lesson
from helpers.course.cli.pages import Site, faults_of, leave_out_answers, read_deck
from helpers.course.cli.slides import slides

each_lesson = pytest.mark.parametrize("path", lesson_paths(), ids=lambda path: path.name[:2])


def notebook():
    widget = {"application/vnd.jupyter.widget-view+json": {}, "text/html": "<b>static</b>", "text/plain": "Panel"}
    return new_notebook(
        cells=[
            new_markdown_cell("# Title"),
            new_code_cell("from helpers import (\n    table,\n)"),
            new_markdown_cell("Prose.\n\n## One\n```python\n## not a heading\n```"),
            new_code_cell("print(tag)", outputs=[new_output("stream", text="<script>")]),
            new_code_cell("panel", outputs=[new_output("display_data", widget)]),
            new_markdown_cell("### Exercise: it"),
            new_code_cell('@exercise("00")\ndef it(): ...'),
        ]
    )


@pytest.fixture
def deck_of(tmp_path):
    def read(text):
        (tmp_path / "04.md").write_text(text, encoding="utf-8")
        return read_deck(tmp_path / "04.md", notebook())

    return read


def test_a_heading_starts_a_cell_and_no_slide_metadata_is_kept():
    lesson = notebook()
    lesson.cells[0].metadata["slideshow"] = {"slide_type": "slide"}
    cells = arrange(lesson).cells
    assert cells[3].source == "## One\n```python\n## not a heading\n```"
    assert [cell.metadata for cell in cells] == [{}] * 7 + [{"tags": ["raises-exception"]}]


@each_lesson
def test_every_lesson_has_a_deck_of_about_twenty_slides_with_notes(path, capsys):
    slides([path.name[:2]], check=True)
    assert f"No fault was found in {path.name[:2]}.md" in capsys.readouterr().out


def test_a_slide_shows_the_code_or_the_output_and_keeps_its_notes_apart(deck_of, tmp_path):
    deck = deck_of(
        "# Title\n```python\n# a comment\nNotes: in a fence\n{{cell: in a fence}}\n```\n\nNotes: Say *hello*.\n\n"
        "## Both\nBefore\n{{cell: print(tag)}}\nAfter\n## Code\n{{code: print(tag)}}\n## Output\n{{output: panel}}\n"
    )
    page = Site(tmp_path, []).deck(tmp_path / "04.md", deck)
    title, both, code, output = re.findall("<section>(.*?)</section>", page, re.DOTALL)
    assert "a comment" in title and "fence" in title and "hello" not in title
    assert "<aside><p>Say <em>hello</em>.</p>" in page
    assert re.search("Before.*tag.*&lt;script&gt;.*After", both, re.DOTALL)
    assert "tag" in code and "script" not in code
    assert "<b>static</b>" in output and "panel" not in output


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("{{cell: Prose}}", "no code cell of the lesson has the text `Prose`"),
        ("{{code: p}}", "3 code cells of the lesson have the text `p`"),
        ("{{output: def it}}", "the cell with `def it` has no saved output"),
        ("{{plot: panel}}", "has the line {{plot: panel}}"),
        ("{{cell: panel}} and more", "on a line of its own"),
    ],
)
def test_a_bad_reference_names_the_deck_the_slide_and_the_text(deck_of, line, reason):
    with pytest.raises(InvalidInputError, match=rf'Deck 04\.md, slide 2 \("Search"\).*{re.escape(reason)}'):
        deck_of(f"# Title\n## Search\n{line}\n")


def test_a_comment_of_several_lines_is_joined_for_its_slide(tmp_path):
    lesson = new_notebook(cells=[new_code_cell("if a:\n    # One\n    # two.\n    b()  # three\n    # Four.")])
    (tmp_path / "04.md").write_text("# Title\n{{code: b()}}")
    [slide] = read_deck(tmp_path / "04.md", lesson)
    assert slide.parts[1].code == "if a:\n    # One two.\n    b()  # three\n    # Four."


def test_the_check_finds_a_short_deck_missing_notes_and_a_long_slide(deck_of, tmp_path):
    deck = deck_of("# Title\nNotes: Hello.\n## Silent\n## Long\n" + "- A point\n" * 30 + "Notes: Read them.")
    short, silent, long = faults_of(tmp_path / "04.md", deck)
    assert "has 3 slides" in short and '("Silent") has no notes' in silent and '("Long") has 31 lines' in long
    with pytest.raises(InvalidInputError, match="must start with its title"):
        deck_of("Some words\n# Title")


def test_the_export_fetches_nothing_and_its_links_lead_somewhere(tmp_path):
    slides(out=tmp_path)
    assert len(list(tmp_path.glob("lessons/*.html"))) == len(lesson_paths())
    assert len(list(tmp_path.glob("lessons/decks/*.html"))) == len(lesson_paths())
    for path in tmp_path.rglob("*.html"):
        page = path.read_text(encoding="utf-8")
        assert not re.search(r'<\w[^<>]* src="(?!data:)|<link[^>]*href="(?!data:)|@import|url\(["\']?http', page), path
        links = [urlsplit(link) for link in re.findall(r'<a href="([^"]+)"', page)]
        assert [link for link in links if not link.scheme and not (path.parent / link.path).exists()] == []
        assert path.parent.name != "lessons" or "data:image/svg+xml" in page


def test_the_assignments_are_exported_without_their_answers(tmp_path):
    slides(["00"], out=tmp_path)
    assert "lessons/assignments/erasing/README.html" in (tmp_path / "index.html").read_text(encoding="utf-8")
    assert "erase_thread" in (tmp_path / "lessons/assignments/erasing/README.html").read_text(encoding="utf-8")
    assert not list(tmp_path.rglob("*answers*"))


@each_lesson
def test_drafts_are_left_out_and_an_untouched_lesson_loses_nothing(path):
    lesson = read_lesson(path)
    assert leave_out_answers(lesson) == [] and lesson == read_lesson(path)
    for cell in lesson.cells:
        if cell.cell_type == "code":
            cell.source = re.sub(r"( +)raise NotImplementedError", r"\1return my_draft\n\g<0>", cell.source)
    lesson.cells[3:3] = [new_code_cell("my_draft = 1"), new_markdown_cell("my_draft")]
    notes = leave_out_answers(lesson)
    assert "my_draft" not in str(lesson) and notes.count("a cell that you added") == 2 < len(notes)


def test_bad_input_is_explained(tmp_path):
    assert lesson_paths(["5", "05"]) == lesson_paths()[5:6]
    with pytest.raises(InvalidInputError, match="no lesson 99"):
        slides(["99"])
    (tmp_path / "file").write_text("not a notebook")
    with pytest.raises(InvalidInputError, match="--out"):
        slides(["00"], out=tmp_path / "file")
    with pytest.raises(InvalidInputError, match="damaged"):
        read_lesson(tmp_path / "file")
    (tmp_path / "page.md").write_text("![](gone.svg)")
    with pytest.raises(InvalidInputError, match=r"gone\.svg, which is missing"):
        Site(tmp_path, []).doc(tmp_path / "page.md")


def test_the_instructors_answers_and_tracebacks_are_left_out():
    stub = '@exercise("00")\ndef it(n):\n    """Do it."""\n    raise NotImplementedError'
    failure = new_output("error", ename="KeyError", evalue="secret", traceback=["secret"])
    cells = [
        new_code_cell(stub, outputs=[new_output("stream", text="it is not written yet")]),
        new_code_cell(stub.replace("raise NotImplementedError", "return secret")),
        new_code_cell(stub.replace("raise NotImplementedError", "return (secret"), outputs=[failure]),
        new_code_cell("%%build chunk\ndef chunk(text): return secret", outputs=[new_output("stream", text="secret")]),
        new_code_cell("it.solution()", outputs=[new_output("stream", text="secret")]),
        new_code_cell("run()", outputs=[new_output("stream", text="kept"), failure]),
    ]
    used = new_notebook(cells=cells)
    answers = ["your answer to it", "your answer to it", "your answer to chunk"]
    assert leave_out_answers(used) == [*answers, "a cell that prints a solution", "a traceback (KeyError)"]
    assert "secret" not in str(arrange(used)) and "kept" in str(used)
    assert used.cells[0].outputs and used.cells[1].source == stub
