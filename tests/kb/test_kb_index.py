"""The saved signatures are never other than those of the files."""

import os

import pytest

import kb
from kb import index


@pytest.fixture
def paths(tmp_path):
    (path := tmp_path / "fan.md").write_text("---\nmatch:\n  - the fan is stuck\n---\n")
    return {"acme/fan": path}


def sources(paths, saved):
    return {name: [it.source for it in own] for name, own in index.signatures(paths, saved).items()}


def test_saved_signatures_are_those_of_the_whole_entries(tmp_path, monkeypatch):
    entries = kb.load().entries
    paths = {entry.id: entry.path for entry in entries}
    index.signatures(paths, tmp_path / "index.json")
    monkeypatch.delattr(index, "skim_list")
    restored = index.signatures(paths, tmp_path / "index.json")
    for entry in entries:
        wanted = [(it.source, it.measures) for it in entry.match]
        assert [(it.source, it.measures) for it in restored[entry.id]] == wanted


def test_an_edit_that_keeps_the_size_and_the_date_is_seen(tmp_path, paths):
    saved, path = tmp_path / "index.json", paths["acme/fan"]
    assert sources(paths, saved) == {"acme/fan": ["the fan is stuck"]}
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # The file system's clock is coarse.
        path.write_text(path.read_text().replace("stuck", "loose"))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert sources(paths, saved) == {"acme/fan": ["the fan is loose"]}


def test_a_new_file_and_a_removed_one_are_seen(tmp_path, paths):
    saved = tmp_path / "index.json"
    (other := tmp_path / "lid.md").write_text("---\nmatch:\n  - the lid is open\n---\n")
    sources(paths, saved)
    assert sources(paths | {"acme/lid": other}, saved)["acme/lid"] == ["the lid is open"]
    assert sources({"acme/lid": other}, saved) == {"acme/lid": ["the lid is open"]}


@pytest.mark.parametrize("damage", [b"", b'[["cut', b"\xff\x00", b"7", b"{}"])
def test_a_damaged_index_is_written_again(tmp_path, paths, damage):
    (saved := tmp_path / "index.json").write_bytes(damage)
    assert sources(paths, saved) == {"acme/fan": ["the fan is stuck"]}
    assert "the fan is stuck" in saved.read_text()


def test_it_works_where_nothing_can_be_written(paths):
    assert sources(paths, paths["acme/fan"] / "index.json") == {"acme/fan": ["the fan is stuck"]}
