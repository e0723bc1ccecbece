"""Each test needs the library that it adapts to."""

import importlib.util
import json
import math
import subprocess
import sys

import numpy as np
import pytest
from speaking import LETTERS, mumbled, sayable, spoken

import anygram as ag
from anygram import ctc, kenlm
from anygram.errors import InputError, OptionError


@pytest.fixture(scope="module")
def model(english):
    return ag.KneserNey.train(english[0][:2500], order=3)


@pytest.fixture(scope="module")
def lines(english):
    return sayable(english[1])[:4]


@pytest.fixture
def arpa(model, tmp_path):
    model.save(tmp_path / "m.arpa")
    return str(tmp_path / "m.arpa")


@pytest.fixture
def adapter():
    pytest.importorskip("pyctcdecode")
    return importlib.import_module("anygram.integrations.pyctcdecode")


def errors(lines, heard):
    return sum(map(ctc.word_errors, map(str.split, lines), (t.lower().split() for t in heard)))


def test_pyctcdecode_agrees(adapter, arpa, lines, tmp_path):
    pytest.importorskip("kenlm")
    real = pytest.importorskip("pyctcdecode")
    theirs = real.build_ctcdecoder(LETTERS, arpa, None, 0.6, 1.0, -8.0, False)
    adapted = adapter.build_ctcdecoder(
        LETTERS,
        kenlm_model_path=arpa,
        alpha=0.6,
        beta=1.0,
        unk_score_offset=-8.0,
        lm_score_boundary=False,
    )
    for logits in mumbled(lines):
        assert adapted.decode(logits, beam_width=10) == theirs.decode(logits, beam_width=10)

    (tmp_path / "theirs").mkdir()
    theirs.save_to_dir(str(tmp_path / "theirs"))
    ours = ctc.BeamSearchDecoderCTC.load_from_dir(tmp_path / "theirs")
    ours.save_to_dir(tmp_path / "ours")
    back = real.BeamSearchDecoderCTC.load_from_dir(str(tmp_path / "ours"))
    logits = spoken(lines[0] + " xyzzy")
    wanted = theirs.decode_beams(logits)[0]
    for beam in (decoder.decode_beams(logits)[0] for decoder in (ours, back)):
        assert (beam[0], beam[2], beam[4]) == (
            wanted[0],
            wanted[2],
            pytest.approx(wanted[4], abs=1e-3),
        )


@pytest.mark.parametrize("options", [{}, {"lowercase": True}, {"unit": "char"}])
def test_the_adapter_helps_and_loads_again(adapter, english, lines, tmp_path, options):
    model, labels = ag.KneserNey.train(english[0], 5, **options), [x.upper() for x in LETTERS]
    decoder = adapter.build_ctcdecoder(labels, model, list(model.vocabulary))
    decoder.save_to_dir(tmp_path)
    again = adapter.BeamSearchDecoderCTC.load_from_dir(tmp_path)
    heard, same, plain = (
        [one.decode(logits, beam_width=10) for logits in mumbled(lines)]
        for one in (decoder, again, adapter.build_ctcdecoder(labels))
    )
    assert isinstance(again, sys.modules["pyctcdecode"].BeamSearchDecoderCTC)
    assert heard == same and errors(lines, heard) < 0.7 * errors(lines, plain)
    if "unit" in options:
        with pytest.raises(OptionError, match="whole words"):
            adapter.LanguageModel(model)


PROCESSOR = """
import numpy as np, transformers as hf
from anygram import ctc
from anygram.integrations.transformers import processor_with_lm

ctc.stand_in()
import kenlm
tokenizer = hf.Wav2Vec2CTCTokenizer("vocab.json", bos_token=None, eos_token=None)
decoder = ctc.build_ctcdecoder(tokenizer.get_vocab(), "m.anygram")
hf.Wav2Vec2ProcessorWithLM(hf.Wav2Vec2FeatureExtractor(), tokenizer, decoder).save_pretrained("p")
processor, logits = processor_with_lm("p"), np.load("x.npy")
assert processor.language_model.alpha == 0.5 and kenlm.__name__ == "anygram.kenlm"
assert processor_with_lm("p", "m.anygram").decode(logits) == processor.decode(logits)
if hasattr(hf.ProcessorMixin, "_get_arguments_from_pretrained"):  # else theirs loads no decoder
    processor = hf.Wav2Vec2ProcessorWithLM.from_pretrained("p")
print(processor.decode(logits, output_word_offsets=True).word_offsets[1]["word"])
print(*processor.batch_decode(np.stack([logits] * 2), hotwords=["NUME"]).text, sep="\\n")
"""


def test_transformers_saves_and_loads_the_decoder(model, tmp_path):
    if importlib.util.find_spec("transformers") is None:
        pytest.skip("transformers is absent")
    labels = ["<pad>", "|", *map(str.upper, LETTERS[2:]), "<unk>"]
    (tmp_path / "vocab.json").write_text(json.dumps({x: i for i, x in enumerate(labels)}))
    model.save(tmp_path / "m.anygram")
    name, nume = (spoken(text, [*LETTERS, "?"]) for text in ("the name", "the nume"))
    np.save(tmp_path / "x.npy", np.logaddexp(name, nume + 0.5))
    done = subprocess.run(
        [sys.executable, "-c", PROCESSOR], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.splitlines() == ["NAME", "THE NUME", "THE NUME"], done.stderr


@pytest.fixture(scope="module")
def tokenizer(english):
    transformers = pytest.importorskip("transformers")
    pieces = pytest.importorskip("tokenizers").ByteLevelBPETokenizer()
    pieces.train_from_iterator(english[0], 600, show_progress=False, special_tokens=["<end>"])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=pieces._tokenizer, eos_token="<end>"
    )


@pytest.mark.parametrize("kind", ["word", "char", "its own"])
def test_a_logits_processor_adds_up_to_the_score(english, tokenizer, kind):
    torch = pytest.importorskip("torch")
    from anygram.integrations.transformers import LogitsProcessor

    model = ag.KneserNey.train(english[0][:900], 3, unit=tokenizer if kind == "its own" else kind)
    sentences = ["the name is bound", "it is not"]
    text = "The name, is bound. It is not!"
    if kind == "its own":
        sentences = [text]
    processor, total = LogitsProcessor(model, tokenizer, alpha=0.5, beta=0.0), 0
    ids = [tokenizer.eos_token_id, *tokenizer.encode(text), tokenizer.eos_token_id]
    for place in range(1, len(ids)):
        scores = torch.zeros(2, len(tokenizer) + 3)
        scores[:, ids[place]], scores[:, 5] = 1, -math.inf
        changed = processor(torch.tensor([ids[:place]] * 2), scores)
        assert changed[0, 5] == -math.inf and not changed.isnan().any()
        total += changed[1, ids[place]].item() - 1
    # Only a model of the generator's own tokens has a say in where a text ends.
    wanted = sum(kenlm.Model(model).score(one, eos=kind == "its own") for one in sentences)
    assert total == pytest.approx(0.5 * math.log(10) * wanted, rel=1e-4)


def test_flashlight_scores_as_with_kenlm(model, arpa, lines, tmp_path):
    decoders = pytest.importorskip("torchaudio.models.decoder")
    torch = pytest.importorskip("torch")
    pytest.importorskip("flashlight.lib.text")
    from anygram.integrations.flashlight import LanguageModel

    tokens, words = ["-", "|", *LETTERS[2:]], [w for w in model.vocabulary if set(w) < set(LETTERS)]
    found = []
    for case in str.lower, str.upper:
        lexicon = tmp_path / "lexicon.txt"
        lexicon.write_text("".join(f"{case(word)} {' '.join(word)} |\n" for word in words))
        given = arpa if case is str.lower else LanguageModel(model, lexicon)
        decoder = decoders.ctc_decoder(str(lexicon), tokens, given, lm_weight=1.0, beam_size=200)
        batch = [torch.tensor(x)[None].log_softmax(-1) for x in mumbled([x + " " for x in lines])]
        found.append([decoder(logits)[0][0] for logits in batch])
    for theirs, ours in zip(*found, strict=True):
        assert [word.upper() for word in theirs.words] == ours.words != []
        assert ours.score == pytest.approx(theirs.score, abs=1e-3)


def test_flashlight_with_no_lexicon(english, model):
    pytest.importorskip("flashlight.lib.text")
    from anygram.integrations.flashlight import LanguageModel

    tokens, letters = (
        ["-", "|", *"ABCDEFGHIJ"],
        ag.KneserNey.train(english[0][:300], 3, unit="char"),
    )
    adapted = LanguageModel(letters, tokens)
    state, total = adapted.start(False), 0
    for token in "A|BED":
        state, value = adapted.score(state, tokens.index(token))
        total += value
    assert total + adapted.finish(state)[1] == pytest.approx(kenlm.Model(letters).score("a bed"))
    with pytest.raises(InputError, match="knows few"):
        LanguageModel(letters, ["several", "whole", "words"])
