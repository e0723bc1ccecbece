"""The commands train, eval, info and demo."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import anygram as ag
from anygram.models.trainers import notes


@pytest.fixture(autouse=True)
def folder(english, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("train.txt").write_text("\n".join(english[0][:500]), "utf-8")
    Path("test.txt").write_text("\n".join(english[1][:100]), "utf-8")
    Path("empty.txt").write_text("\n\n")
    Path("latin.txt").write_bytes(b"tea\ncaf\xe9\n")
    ag.KneserNey.train("train.txt", 3).save("kn.anygram")
    Path("cut.anygram").write_bytes(Path("kn.anygram").read_bytes()[:-100])


@pytest.mark.parametrize(
    ("options", "train"),
    [
        ("", ag.train),
        ("--order 3 --seed 4", lambda text: ag.train(text, 3, seed=4)),
        ("--preset accurate", lambda text: ag.train(text, preset="accurate")),
        ("--valid test.txt", lambda text: ag.train(text, valid="test.txt")),
        ("--model kn --prune 0,0,1", lambda text: ag.KneserNey.train(text, prune=(0, 0, 1))),
        ("--model kn --unit char --seed 1", lambda text: ag.KneserNey.train(text, unit="char")),
        ("--model additive -k 0.5", lambda text: ag.Additive.train(text, k=0.5)),
        ("--model hpylm --sweeps 3 --threads 2", lambda text: ag.HPYLM.train(text, sweeps=3)),
        ("--model vpylm --stop-prior 1 4", lambda text: ag.VPYLM.train(text, stop_prior=(1, 4))),
        ("--model aggregate --classes 4", lambda text: ag.Aggregate.train(text, 4)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_train_eval_and_info_agree_with_python(run, options, train):
    model = train("train.txt")
    result = run("train", "train.txt", "-o", "out.anygram", *options.split())
    assert result == (0, "", "\n".join([f"saved {model!r}", *notes(model), ""]))
    status, out, err = run("eval", "out.anygram", "test.txt", "--json")
    assert (status, json.loads(out), err) == (0, model.evaluate("test.txt")._asdict(), "")
    model.save("python.anygram")
    assert json.loads(run("info", "out.anygram", "--json")[1]) == ag.load("python.anygram").info()
    assert re.search(f"^model +{model.kind}$", run("info", "out.anygram")[1], re.MULTILINE)


def test_quiet_training_on_several_files(run):
    result = run("train", "train.txt", "test.txt", "-o", "out.arpa", "--model", "kn", "--quiet")
    assert result == (0, "", "")
    model = ag.KneserNey.train([Path("train.txt"), Path("test.txt")])
    assert ag.load("out.arpa").score("of the") == pytest.approx(model.score("of the"), rel=1e-5)


def test_standard_input_in_a_process_of_its_own():
    def pipe(arguments, name):
        command, text = (
            [sys.executable, "-m", "anygram", *arguments.split()],
            Path(name).read_bytes(),
        )
        return subprocess.run(command, input=text, capture_output=True, check=True).stdout

    assert pipe("train - -o out.anygram --model kn --order 3", "train.txt") == b""
    result = json.loads(pipe("eval out.anygram - --json", "test.txt"))
    assert list(result) == [
        "perplexity", "perplexity_excluding_oov", "bits_per_symbol", "symbols", "oov",
    ]  # fmt: skip
    assert result["perplexity"] == ag.load("kn.anygram").perplexity("test.txt")


def test_a_comparison_shows_both_perplexities_and_the_unknown_rate(run):
    ag.KneserNey.train("train.txt", max_vocabulary=50).save("small.anygram")
    _, out, _ = run("eval", "kn.anygram", "test.txt", "--compare", "small.anygram")
    for name in "kn.anygram", "small.anygram":
        result = ag.load(name).evaluate("test.txt")
        assert f"{result.perplexity:.3f}" in out
        assert f"{result.perplexity_excluding_oov:.3f}" in out
        assert f"{result.oov / result.symbols:.2%}" in out


def test_an_infinite_perplexity_is_valid_json(run):
    ag.Additive.train("train.txt", k=0).save("mle.anygram")
    status, out, err = run("eval", "mle.anygram", "test.txt", "--json")
    assert (status, json.loads(out)["perplexity"], err) == (0, None, "")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train absent.txt -o out", "absent.txt"),
        ("train empty.txt -o out", "text"),
        ("train latin.txt -o out", "--encoding"),
        ("train kn.anygram -o out", "model"),
        ("train train.txt", "--output"),
        ("train train.txt -o absent/out", "folder"),
        ("train train.txt -o .", "folder"),
        ("train train.txt -o train.txt", "train.txt"),
        ("train train.txt -o test.txt --valid test.txt", "test.txt"),
        ("train train.txt -o out --valid absent.txt", "absent.txt"),
        ("train train.txt -o out --order 0", "order"),
        ("train train.txt -o out --order three", "--order"),
        ("train train.txt -o out --model lstm", "vpylm"),
        ("train train.txt -o out --preset best", "accurate"),
        ("train train.txt -o out --threads 0", "threads"),
        ("train train.txt -o out --model kn --classes 3", "--classes"),
        ("train train.txt -o out --model kn -k 3", " -k "),
        ("train train.txt -o out --model kn --prune 0,x", "--prune"),
        ("train train.txt -o out --model additive -k nan", "nan"),
        ("train train.txt -o out --model vpylm --stop-prior 1 nan", "nan"),
        ("eval absent.anygram test.txt", "absent.anygram"),
        ("eval kn.anygram absent.txt", "absent.txt"),
        ("eval kn.anygram empty.txt", "no text"),
        ("eval test.txt kn.anygram", "test.txt"),
        ("eval cut.anygram test.txt", "damaged"),
        ("eval kn.anygram - --compare kn.anygram", "--compare"),
        ("info cut.anygram", "damaged"),
        ("info train.txt", "train.txt"),
        ("tarin", "tarin"),
    ],
)
def test_a_mistake_gives_one_line_and_changes_no_file(run, arguments, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = run(*arguments.split())
    assert status and out == ""
    assert err.startswith("anygram: ") and err.count("\n") == 1 and cause in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_demo_shows_the_recommended_model_ahead(run):
    status, out, _ = run("demo")
    perplexities = dict(re.findall(r"^(Kneser-Ney|VPYLM|recommended)\b.* (\d+\.\d)$", out, re.M))
    assert status == 0 and len(perplexities) == 3
    assert float(perplexities["recommended"]) < float(perplexities["Kneser-Ney"])
    assert len(re.findall(r" \.\.\. .*%$", out, re.M)) == 3
