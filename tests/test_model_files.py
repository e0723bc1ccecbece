"""Saving never loses a file, and a damaged file is never trusted."""

import json
import os
import stat
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import anygram as ag
from anygram.errors import FileError, FormatError, OptionError
from anygram.formats import mapped, native
from anygram.formats.atomic import replacing

LINES = ["the cat sat", "the dog sat", "a cat ran", "the cat ran home"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture(scope="module")
def model(english):
    return ag.VPYLM.train(english[0][:300], sweeps=2)


@pytest.fixture
def path(tmp_path):
    """A small saved model, alone in its folder."""
    ag.VPYLM.train(LINES, 3, sweeps=2).save(tmp_path / "model.anygram")
    return tmp_path / "model.anygram"


@posix
def test_a_save_that_fails_midway_leaves_the_old_file(model, path):
    import resource

    old, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(FileError, match="cannot write"):
            model.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == old
    assert list(path.parent.iterdir()) == [path]


def test_an_interrupted_save_leaves_the_old_file(path):
    old = path.read_bytes()
    with pytest.raises(KeyboardInterrupt), replacing(path, model=True) as scratch:
        scratch.write_bytes(b"half")
        raise KeyboardInterrupt
    assert path.read_bytes() == old
    assert list(path.parent.iterdir()) == [path]


def test_saving_over_a_mapped_file_harms_neither_model(model, path, monkeypatch):
    monkeypatch.setattr(mapped, "SMALL", 0)
    opened = ag.load(path)
    before = opened.score(LINES)
    opened.save(path)
    np.testing.assert_array_equal(ag.load(path).score(LINES), before)
    model.save(path)
    np.testing.assert_array_equal(opened.score(LINES), before)
    np.testing.assert_array_equal(ag.load(path).score(LINES), model.score(LINES))


@posix
def test_saving_keeps_links_and_permissions(model, path):
    link = path.with_name("link.anygram")
    link.symlink_to(path)
    path.chmod(0o640)
    model.save(link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert ag.load(path).vocabulary == model.vocabulary


def test_paths_that_cannot_be_used(model, tmp_path):
    for target in tmp_path, tmp_path / "absent" / "model.anygram":
        with pytest.raises(FileError):
            model.save(target)
        with pytest.raises(FileError):
            ag.load(target)
    with pytest.raises(OptionError):
        model.save(tmp_path / "model.anygram", order=3)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("verify", [True, False])
def test_a_truncated_file_is_refused(path, verify):
    whole = path.read_bytes()
    for length in [*range(70), *range(70, len(whole), 29), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(FormatError):
            ag.load(path, verify=verify)


def test_a_flipped_bit_is_refused(path):
    whole, accepted = path.read_bytes(), []
    with open(path, "r+b", buffering=0) as file:  # in place, since rewriting waits for the disk
        for index, byte in enumerate(whole):
            file.seek(index)
            file.write(bytes([byte ^ 1 << index % 8]))
            with suppress(FormatError):
                ag.load(path)
                accepted.append(whole[max(0, index - 20) : index + 1])
            file.seek(index)
            file.write(bytes([byte]))
    ag.load(path)
    assert not accepted


def test_a_flipped_bit_in_a_large_array_is_refused(model, path):
    model.save(path)
    whole = path.read_bytes()
    for index in range(5000, len(whole), 1237):
        damaged = bytearray(whole)
        damaged[index] ^= 1 << index % 8
        path.write_bytes(damaged)
        with pytest.raises(FormatError, match="damaged"):
            ag.load(path)


def test_swapped_blocks_are_refused(model, path):
    model.save(path)
    whole = bytearray(path.read_bytes())
    at = 8 + int.from_bytes(whole[:8], "little") + 4096
    whole[at : at + 1024] = whole[at + 512 : at + 1024] + whole[at : at + 512]
    path.write_bytes(whole)
    with pytest.raises(FormatError, match="checksum"):
        ag.load(path)


def test_the_checksum_is_the_crc_32_of_every_byte(tmp_path, monkeypatch):
    monkeypatch.setattr(native, "PIECE", 100)
    data = np.random.default_rng(0).integers(256, size=5000, dtype=np.uint8)
    native.write(tmp_path / "file", {}, {"a": data})
    layout = json.dumps(["{}", [["a", "U8", [5000]]]]).encode()
    assert b'"%08x"' % zlib.crc32(layout + data.tobytes()) in (tmp_path / "file").read_bytes()


def test_copying_over_a_small_file_does_not_harm_its_model(model, path):
    small = path.read_bytes()
    model.save(path)
    loaded = ag.load(path)
    path.write_bytes(small)
    np.testing.assert_array_equal(loaded.score(LINES), model.score(LINES))


def test_a_file_that_safetensors_saved_again_loads(path, tmp_path):
    library, again = pytest.importorskip("safetensors.numpy"), tmp_path / "again"
    for original in path, *Path(__file__).with_name("models").glob("1/*.anygram"):
        with pytest.importorskip("safetensors").safe_open(original, "np") as file:
            library.save_file(library.load_file(original), again, file.metadata() | {"by": "me"})
        np.testing.assert_array_equal(ag.load(again).score(LINES), ag.load(original).score(LINES))
    library.save_file(library.load_file(path), again)
    with pytest.raises(FormatError, match="with its metadata"):
        ag.load(again)


def test_an_unknown_kind_is_from_a_newer_release(path):
    description, arrays, _ = native.read(path)
    native.write(path, description | {"kind": "transformer"}, arrays)
    with pytest.raises(FormatError, match="newer release"):
        ag.load(path)


def test_a_file_from_a_newer_version_says_to_upgrade(model, path, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(native, "VERSION", native.VERSION + 1)
        model.save(path)
    with pytest.raises(FormatError, match="upgrade"):
        ag.load(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda description: description.update(kind=None),
        lambda description: description.pop("tokenizer"),
        lambda description: description["arrays"].pop("cells"),
        lambda description: description["settings"]["tree"].update(root=10**6),
        lambda description: description["settings"].update(order=0),
        lambda description: description["settings"]["tree"].update(leaf_depth=-200),
        lambda description: description["settings"].update(tokens=None),
        lambda description: description["settings"].update(gate={}),
        lambda description: description["settings"].update(base_weight=2),
        lambda description: description["settings"].update(ngrams=3),
    ],
)
def test_a_description_that_does_not_fit_the_arrays_is_refused(path, change):
    description, arrays, _ = native.read(path)
    change(description)
    native.write(path.with_name("changed.anygram"), description, arrays)
    with pytest.raises(FormatError):
        ag.load(path.with_name("changed.anygram"))


def test_text_is_not_a_model_nor_a_model_text(path):
    with pytest.raises(ag.AnygramError, match="model"):
        ag.train(path)
    path.write_text("\n".join(LINES))
    with pytest.raises(FormatError):
        ag.load(path)
