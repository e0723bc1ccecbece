"""datatrove's perplexity statistics through the stand-in, beside the same run on KenLM itself."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent / "binaries"
PIPELINE = """
import sys
from importlib.metadata import distribution
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.stats import CCNetPerplexityStats
from datatrove.pipeline.writers import JsonlWriter
from datatrove.utils import perplexity

documents, output, model, pieces = sys.argv[1:]
perplexity.cached_asset_path_or_download = lambda url: model if url.endswith(".bin") else pieces
stats = CCNetPerplexityStats(f"{output}/stats", "local", "en", groups_to_compute=["summary"])
steps = [JsonlReader(documents), stats, JsonlWriter(f"{output}/rows", compression=None)]
LocalPipelineExecutor(steps, logging_dir=f"{output}/logs").run()
print(sys.modules["kenlm"].__name__, "stand_ins" in str(distribution("kenlm").locate_file("")))
"""


def perplexities(launcher, folder, name):
    models = FOLDER / "ccnet.bin", FOLDER / "ccnet.sp.model"
    command = [sys.executable, *launcher, folder / "run.py", folder / "in", folder / name, *models]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.split() == [name, str(bool(launcher))], done.stderr
    rows = map(json.loads, (folder / name / "rows" / "00000.jsonl").read_bytes().splitlines())
    return [row["metadata"]["ccnet_perplexity_local_en"] for row in rows]


def test_statistics_are_those_of_kenlm(english, tmp_path):
    for module in "datatrove.pipeline.stats", "kenlm", "sentencepiece":
        pytest.importorskip(module)
    (tmp_path / "run.py").write_text(PIPELINE)
    (tmp_path / "in").mkdir()
    texts = [*english[1][:50], "The old grey cat saw the cat, twice.\nIt’s 2024 😀"]
    (tmp_path / "in" / "a.jsonl").write_text("".join(json.dumps({"text": t}) + "\n" for t in texts))
    ours = perplexities(["-m", "anygram.kenlm"], tmp_path, "anygram.kenlm")
    assert len(ours) == len(texts)
    assert ours == pytest.approx(perplexities([], tmp_path, "kenlm"), rel=1e-4, abs=0.11)
