"""Downloads that go on after an interruption, from a Hub on loopback."""

import pytest

from helpers import ModelError
from helpers.models.local.download import NotServedError, download
from tests.support.hub import serve_hub

CONTENT = bytes(range(200))


@pytest.fixture
def hub(monkeypatch):
    with serve_hub(monkeypatch) as hub:
        hub.add("owner/model", "model.gguf", CONTENT)
        yield hub


def test_a_second_run_asks_only_for_the_rest_and_a_third_for_nothing(hub, tmp_path):
    hub.stops_after = 120
    with pytest.raises(ModelError, match="go on from where it stopped"):
        download("owner/model", "model.gguf", tmp_path)
    for _ in range(2):
        assert download("owner/model", "model.gguf", tmp_path).read_bytes() == CONTENT
    assert [received.headers.get("range") for received in hub.received] == [None, "bytes=120-"]


@pytest.mark.parametrize("start", [b"an older version", b"x" * 200, b"x" * 300])
def test_a_damaged_start_is_deleted_so_that_the_next_run_works(hub, tmp_path, start):
    (tmp_path / "model.gguf.part").write_bytes(start)
    with pytest.raises(ModelError, match="damaged"):
        download("owner/model", "model.gguf", tmp_path)
    assert download("owner/model", "model.gguf", tmp_path).read_bytes() == CONTENT


def test_a_refused_file_has_an_error_of_its_own(hub, tmp_path):
    with pytest.raises(NotServedError, match="status 403"):
        download("owner/model", "other.gguf", tmp_path)
