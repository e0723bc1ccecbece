"""EM's passes on Dask. The counts stay with the workers; only the factors and their sums travel."""

from pathlib import Path
from typing import Any

import numpy as np

from anygram.corpus.pairs import BigramCounts
from anygram.symbols import Array, Floats
from anygram.training.classes.em_pass import (
    Blocks,
    Runner,
    Update,
    block_runner,
    block_spans,
    summed,
)
from anygram.training.run.cluster import results, shipped
from anygram.training.run.scratch import dump, fresh_path, undump


class RemoteBlocks:
    """The blocks that threads would run, in one stretch for each of the workers' threads."""

    def __init__(self, client: Any, folder: Path, counts: BigramCounts, run: Runner) -> None:
        self.client, self.folder, self.total = client, folder, counts.total
        spans, rows = np.array(block_spans(counts)), counts.rows()
        shares = np.array_split(spans, min(len(spans), max(1, sum(client.nthreads().values()))))
        self.shares = [
            (
                share,
                shipped(
                    client, counts.select((rows >= share[0, 0]) & (rows < share[-1, 1])), folder
                ),
            )
            for share in shares
        ]

    def sweep(
        self, own: Array, other: Array, scale: Array, measure: bool, update: Update | None = None
    ) -> tuple[float, Floats]:
        """As `Blocks.sweep`."""
        sent = update and update._replace(out=np.zeros(0, np.float32))  # workers make their own
        path = dump((own, other, scale, measure, sent), fresh_path(self.folder))
        parts = list(results([self.client.submit(_sweep, *share, path) for share in self.shares]))
        path.unlink()
        for (spans, _), (_, _, rows) in zip(self.shares, parts, strict=True):
            if update is not None:
                update.out[spans[0, 0] : spans[-1, 1]] = rows
        return summed(*(np.concatenate([part[i] for part in parts]) for i in range(2)))


def _sweep(spans: Array, counts: BigramCounts, state: Path) -> tuple[Floats, Floats, Array | None]:
    own, other, scale, measure, update = undump(state)
    update = update and update._replace(out=np.zeros_like(own))
    with block_runner(1, len(scale)) as run:
        blocks = Blocks(counts, run, spans.tolist())
        likelihoods, totals = blocks.each(own, other, scale, measure, update)
    return likelihoods, totals, update and update.out[spans[0, 0] : spans[-1, 1]]
