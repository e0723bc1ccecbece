from collections.abc import Mapping
from typing import Any

from anygram._core.predict.nodes import NodeWriter
from anygram._core.train.shard import Shard
from anygram.symbols import Array, Floats, Ids, Offsets

def freeze(
    shard: Shard,
    writer: NodeWriter,
    history: Ids,
    sums: Floats,
    visits: Array,
    survivals: Array,
    samples: int,
    hyper: Floats,
    prune: Ids,
    selection: Mapping[str, Any],
    max_depth: int,
    reported: tuple[float, float],
    grafts: Array,
    first_graft: Offsets,
    unigram: Floats,
) -> tuple[Array, Offsets, float]: ...
