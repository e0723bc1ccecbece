"""A back-off model as a dictionary, read from ARPA in the plainest way."""

import math
from collections import Counter


class Backoff:
    def __init__(self, text):
        self.ngrams = {}  # words -> (log10 probability, log10 back-off)
        order = 0
        for line in text.split("\\data\\\n")[-1].replace("<UNK>", "<unk>").splitlines():
            fields = line.split()
            if line.endswith("-grams:"):
                order = int(line[1 : line.index("-")])
            elif order and len(fields) > 1:
                backoff = float(fields[-1]) if len(fields) == order + 2 else 0.0
                self.ngrams[tuple(fields[1 : order + 1])] = float(fields[0]), backoff
        self.order = order
        self.ngrams.setdefault(("<unk>",), (-100.0, 0.0))
        self.words = [words[0] for words in self.ngrams if len(words) == 1 and words != ("<s>",)]

    def log10(self, context, word):
        context = tuple(context)[max(len(context) + 1 - self.order, 0) :]
        if (*context, word) in self.ngrams:
            return self.ngrams[(*context, word)][0]
        return self.ngrams.get(context, (0, 0))[1] + self.log10(context[1:], word)

    def score(self, sentence):
        """The natural-log probability of a sentence."""
        known = [word if (word,) in self.ngrams else "<unk>" for word in sentence.split()]
        words = ["<s>", *known, "</s>"]
        return math.log(10) * sum(self.log10(words[:i], words[i]) for i in range(1, len(words)))

    def distribution(self, context):
        return {word: 10 ** self.log10(context, word) for word in self.words}

    def pruning_loss(self, ngram):
        """The relative entropy that dropping one n-gram causes at its context."""
        context = ngram[:-1]
        before, shorter = self.distribution(context), self.distribution(context[1:])
        kept = {w for w in self.words if (*context, w) in self.ngrams and w != ngram[-1]}
        weight = (1 - sum(before[w] for w in kept)) / (1 - sum(shorter[w] for w in kept))
        return sum(
            p * math.log(p / (weight * shorter[w])) for w, p in before.items() if w not in kept
        )

    def context_shares(self, steps=30):
        """The share of contexts that end in each tuple of words, in the model's own text."""
        states, moves = {("<s>",): 1.0}, {}
        for _ in range(steps):
            following = Counter()
            for state, share in states.items():
                if state not in moves:
                    moves[state] = self.distribution(state)
                for word, p in moves[state].items():
                    after = ("<s>",) if word == "</s>" else (*state, word)[1 - self.order :]
                    following[after] += share * p
            states = following
        shares = Counter()
        for state, share in states.items():
            shares.update({state[start:]: share for start in range(len(state))})
        return shares
