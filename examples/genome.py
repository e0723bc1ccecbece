"""A genome in FASTA, such as phage lambda: how well its first half predicts its second."""

from common import arguments

import anygram as ag
from anygram.analysis.order_plots import plot_surprisal

fasta, picture = arguments(__doc__)
corpus = ag.read(fasta, unit="dna")
symbols = corpus.tokenizer.spellings(corpus.select([0]))[1:-1]
bases = "".join(symbol or "N" for symbol in symbols)
first, second = bases[: len(bases) // 2], bases[len(bases) // 2 :]
model = ag.train([first], unit="dna", both_strands=True)

for name, half in ("first", first), ("second", second):
    print(f"{name} half: {model.evaluate([half]).bits_per_symbol:.3f} bits a base")
print(f"mean context length in training: {model.orders(first).expected.mean():.1f}")
plot_surprisal(model.surprisal(bases), window=len(bases) // 100 + 1).savefig(picture, dpi=90)
