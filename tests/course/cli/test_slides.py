"""Slide metadata, and the exported slides and pages."""

import re
from urllib.parse import urlsplit

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from helpers import InvalidInputError
from helpers.course.cli.notebooks import arrange, lesson_paths, read_lesson
from helpers.course.cli.pages import Site, leave_out_answers
from helpers.course.cli.slides import slides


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


def test_slides_follow_from_the_headings():
    cells = arrange(notebook()).cells
    kinds = [cell.metadata.slideshow["slide_type"] for cell in cells]
    assert kinds == ["slide", "skip", "subslide", "slide", "-", "subslide", "subslide", "-"]
    assert "## not a heading" in cells[3].source and cells[-1].metadata.tags == ["raises-exception"]


def test_a_deck_has_static_widgets_escaped_text_and_no_imports(tmp_path):
    deck = Site(tmp_path, []).slides(tmp_path / "00.ipynb", arrange(notebook()))
    assert deck.count("<section ") == 5 and "<b>static</b>" in deck and "&lt;script&gt;" in deck
    assert "helpers" not in deck


def test_the_export_fetches_nothing_and_its_links_lead_somewhere(tmp_path):
    slides(out=tmp_path)
    assert len(list(tmp_path.glob("lessons/*.html"))) == 2 * len(lesson_paths())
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


@pytest.mark.parametrize("path", lesson_paths(), ids=lambda path: path.name[:2])
def test_drafts_are_left_out_and_an_untouched_lesson_loses_nothing(path):
    lesson = read_lesson(path)
    assert leave_out_answers(lesson) == [] and lesson == read_lesson(path)
    for cell in lesson.cells:
        if cell.cell_type == "code":
            cell.source = re.sub(r"( +)raise NotImplementedError", r"\1return my_draft\n\g<0>", cell.source)
    lesson.cells[3:3] = [new_code_cell("my_draft = 1"), new_markdown_cell("my_draft")]
    notes = leave_out_answers(lesson)
    assert "my_draft" not in str(lesson) and notes.count("a cell that you added") == 2 < len(notes)


def test_a_comment_is_on_the_slide_of_the_output_that_it_describes(tmp_path):
    def printing(text):
        return new_code_cell("run()", outputs=[new_output("stream", text=text)])

    prose = [new_markdown_cell(text) for text in ("# Title", "About one.\n\nNow the second.", "About two.")]
    lesson = new_notebook(cells=[prose[0], printing("ONE"), prose[1], printing("TWO"), prose[2]])
    _, first, second = Site(tmp_path, []).slides(tmp_path / "00.ipynb", arrange(lesson)).split("<section ")
    assert re.search("ONE.*About one", first, re.DOTALL) and "Now the second" not in first
    assert re.search("Now the second.*TWO.*About two", second, re.DOTALL)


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
