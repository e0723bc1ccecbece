"""A book by Shannon's 27 letters, such as Alice in Wonderland: the order behind each letter."""

from common import arguments

import anygram as ag

book, picture = arguments(__doc__)
prose = ag.read(book, unit="prose")  # drops the licence, and finds the sentences
sentences = prose.tokenizer.decode(prose.ids).split("\n")
model = ag.VPYLM.train(sentences, unit="char", letters27=True, stop_prior=(1, 1))

print(model.generate(seed=0, min_length=140, max_length=210, orders=True).digits(70))
middle = sentences[len(sentences) // 2 :]
sentence = min(middle, key=lambda sentence: abs(len(sentence) - 44))
model.orders(sentence).hinton().savefig(picture, dpi=90)
