"""A book by Shannon's 27 letters, such as Alice in Wonderland: the order behind each letter."""

from common import arguments

import anygram as ag

book, picture = arguments(__doc__)
corpus = ag.read(book, unit="char", letters27=True, join_lines=True)
model = ag.train(corpus)

print(model.generate(seed=0, min_length=140, max_length=210, orders=True).digits(70))
model.orders(corpus.select([len(corpus) // 2]))[:44].hinton().savefig(picture, dpi=90)
