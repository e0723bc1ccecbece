"""A book by words, such as The Adventures of Sherlock Holmes: phrases, new sentences and orders."""

import numpy as np
from common import arguments

import anygram as ag

book, picture = arguments(__doc__)
corpus = ag.read(book, unit="prose")
model = ag.train(corpus)

wordy = [p for p in model.phrases(200) if all(symbol.isalpha() for symbol in p.symbols)]
for phrase in wordy[:10]:
    print(f"{phrase.probability:.2f}  {phrase.text}")
print()
print(*model.generate(count=5, seed=0, min_length=8, max_copy=5), sep="\n")

# The first sentence of the second half that is long enough to fill a picture.
lengths = np.diff(corpus.offsets)[len(corpus) // 2 :]
chosen = len(corpus) // 2 + int(np.argmax(lengths >= 24))
model.orders(corpus.select([chosen]))[:40].hinton().savefig(picture, dpi=90)
