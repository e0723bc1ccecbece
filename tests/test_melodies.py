"""MIDI files as sequencers write them, durations, and tunes that are saved."""

import struct

import pytest

from anygram.corpus import read
from anygram.corpus.midi import save_midi
from anygram.errors import InputError


def notes(pitches, channel=0, ticks=96):
    """With running status, and a velocity of zero to end each note."""
    return bytes([0, 0x90 | channel]) + b"\0".join(bytes([p, 80, ticks, p, 0]) for p in pitches)


def named(name):
    return b"\0\xff\3" + bytes([len(name)]) + name.encode()


def midi(*tracks, division=b"\0\x60"):
    chunks = (b"MTrk" + struct.pack(">I", len(t) + 4) + t + b"\0\xff\x2f\0" for t in tracks)
    return b"MThd" + struct.pack(">IHH", 6, 1, len(tracks)) + division + b"".join(chunks)


@pytest.fixture
def tune(tmp_path):
    def tune(data, **options):
        (tmp_path / "tune.mid").write_bytes(data)
        corpus = read(tmp_path / "tune.mid", **options)
        return corpus.tokenizer.decode(corpus.ids)

    return tune


@pytest.mark.parametrize(
    "data",
    [
        midi(notes([60]) + b"\0\xc0\x28" + notes([62, 64])),
        midi(notes([60]) + notes([62, 64], 3)),
        midi(b"\0\xb0\x0a\x80\0\xf0\2\1\xf7" + notes([60, 62, 64])),
        midi(notes([60, 62, 64]), division=b"\xe7\x28"),
        b"RIFF\0\0\0\0RMIDdata\0\0\0\0" + midi(notes([60, 62, 64])),
        midi(b"\0\x90\x3c\x50\x60\x3e\x50\x60\x40\x50"),
        midi(named("Backing Vocals") + notes([80, 81]), named("lead_vox") + notes([60, 62, 64])),
        midi(notes([60, 62, 64]), named("Harmony") + notes([80, 81])),
        midi(named("A Sad Melody") + b"\0\x91\x28\x50" + notes([60, 62, 64]) + notes([99], 9)),
    ],
)
def test_every_note_of_the_tune_is_read(tune, data):
    assert tune(data) == "60 62 64"


def test_a_track_can_be_chosen(tune):
    data = midi(named("Tempo"), named("Flute") + notes([80]), named("Cello") + notes([40]))
    assert tune(data, track="cello") == tune(data, track=2) == "40"
    with pytest.raises(InputError, match="1 'Flute', 2 'Cello'"):
        tune(data, track=3)


def test_a_cut_file_is_refused(tune):
    data = midi(notes([60, 62]))
    for size in range(len(data)):
        with pytest.raises(InputError, match="MIDI"):
            tune(data[:size])


def test_durations(tune):
    data = midi(notes([60], ticks=47) + notes([62], ticks=32) + notes([59], ticks=97))
    assert tune(data, durations=True) == "(60,0.5) (62,0.333) (59,1)"
    assert tune(data, durations=True, intervals=True) == "(+2,0.333) (-3,1)"
    corpus = read([[(60, 0.5), (62, 1)], "(60, .5) (62, 1.0)"], durations=True)
    assert corpus.tokenizer.rules.tokens(corpus.vocabulary[3:]) == [(60, 0.5), (62, 1)]
    with pytest.raises(InputError, match="durations"):
        corpus.tokenizer.texts("60 62")


def test_a_prompt_of_pitches_goes_on_in_pitches():
    rules = read(["60 62"], intervals=True).tokenizer.rules
    assert rules.continued("60 60 67", ["+0", "+2"]) == "60 60 67 67 69"
    assert rules.continued((60, 126), ["+5"]) == "60 126 119"
    assert rules.continued("+2", ["-1"]) == "+2 -1"
    assert list(map(rules.label, ["60", "(70,0.5)", "+2", "</s>"])) == [
        "C4",
        "B♭4 0.5",
        "+2",
        "</s>",
    ]


def test_a_saved_tune_is_read_back(tmp_path, tune):
    path = tmp_path / "saved.mid"
    save_midi("+2 -3", path)
    assert tune(path.read_bytes()) == "60 62 59"
    save_midi([(60, 0.5), (72, 3)], path)
    assert tune(path.read_bytes(), durations=True) == "(60,0.5) (72,3)"
    (track,) = pytest.importorskip("symusic").Score(path).tracks
    assert [(n.pitch, n.time, n.duration) for n in track.notes] == [(60, 0, 240), (72, 240, 1440)]
