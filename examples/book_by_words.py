"""A book by words, such as The Adventures of Sherlock Holmes: phrases, new sentences and orders."""

import numpy as np
from common import arguments

import anygram as ag

book, picture = arguments(__doc__)
corpus = ag.read(book, unit="prose")
model = ag.VPYLM.train(corpus, stop_prior=(1, 1))  # lets the text decide where contexts end

wordy = [p for p in model.phrases(200) if all(symbol.isalpha() for symbol in p.symbols)]
for phrase in wordy[:10]:
    print(f"{phrase.probability:.2f}  {phrase.text}")
print()
print(*model.generate(count=5, seed=0, min_length=8, max_copy=5), sep="\n")

# Of the sentences that fit a picture, the one that leans most on its context.
orders = model.orders(corpus)
lengths = np.bincount(orders.sequence)
means = np.bincount(orders.sequence, orders.expected) / lengths
chosen = np.argmax(means * (lengths >= 24) * (lengths <= 34))
orders[orders.sequence == chosen].hinton().savefig(picture, dpi=90)
