"""Times two Dask worker processes beside two threads. The target is a ratio of at most 1.5."""

import tempfile
from pathlib import Path

from distributed import Client, LocalCluster
from measure import best, compare, heading
from workbench import Bench

import anygram as ag
from anygram.integrations.dask import score_files
from anygram.models.kinds import model_class

FILES = 8  # a worker reads whole files


def main(bench: Bench) -> None:
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1",
            dashboard_address="127.0.0.1:0", memory_limit=0,
        ) as cluster,
        Client(cluster) as client,
        tempfile.TemporaryDirectory(dir=bench.work) as work,
    ):  # fmt: skip
        _compare(bench.folder, ["kn", "hpylm", "recommended"], Path(work), client)


def _compare(corpus: Path, kinds: list[str], work: Path, client: Client) -> None:
    lines = (corpus / "train.txt").read_bytes().splitlines(keepends=True)
    files = [work / f"{number}.txt" for number in range(FILES)]
    for number, path in enumerate(files):
        share = slice(number * len(lines) // FILES, (number + 1) * len(lines) // FILES)
        path.write_bytes(b"".join(lines[share]))
    del lines
    ag.KneserNey.train(corpus / "test.txt", client=client)  # the workers import anygram

    heading("A cluster", "path", "two workers", "two threads", "ratio", "")
    for kind in kinds:
        train, trained = model_class(kind).train, []
        threads = best(lambda: trained.append(train(files, threads=2, progress=False)), 1)  # noqa: B023
        workers = best(lambda: train(files, client=client, scratch=work, progress=False), 1)  # noqa: B023
        compare(f"training {kind}", workers, threads)
    model = trained[0]
    threads = best(
        lambda: ag.score_file(model, files, work / "all.tsv", threads=2, progress=False), 1
    )
    workers = best(lambda: score_files(model, files, work / "scored", client), 1)
    compare(f"scoring with {kinds[-1]}", workers, threads, note="sending the model included")
