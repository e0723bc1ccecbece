"""A protein family in FASTA, such as HIV's gp120: where a held-out member is conserved."""

from common import arguments

import anygram as ag
from anygram.analysis.order_plots import plot_surprisal

fasta, picture = arguments(__doc__)
family = ag.read(fasta, unit="protein")
held_out, rest = family.select(slice(1)), family.select(slice(1, None))
model = ag.train(rest)

print(f"the first protein, from the others: {model.evaluate(held_out).bits_per_symbol:.2f} bits")
print("motifs:", *(phrase.text for phrase in model.phrases(6, min_length=6)))
print(model.orders(held_out)[:140].digits(70))
plot_surprisal(model.surprisal(held_out), window=5).savefig(picture, dpi=90)
