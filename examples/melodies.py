"""Melodies, as a folder of MIDI files or as lines of pitches: the surprise of each note."""

from common import arguments

import anygram as ag
from anygram.analysis.order_plots import plot_surprisal

source, picture = arguments(__doc__)
tunes = ag.read(sorted(source.glob("*.mid")) if source.is_dir() else source, unit="midi")
held_out, rest = tunes.select(slice(1)), tunes.select(slice(1, None))
model = ag.train(rest)

for adapt, name in (None, "from the others"), ("sequence", "also learning as it goes"):
    bits = model.evaluate(held_out, adapt=adapt).bits_per_symbol
    print(f"the first melody, {name}: {bits:.2f} bits a note")
print("figures:", *(phrase.text for phrase in model.phrases(5, min_length=5)), sep="\n  ")
print("a new melody:", model.generate(seed=0, min_length=24, max_length=48))
notes = {name: column[:60] for name, column in model.surprisal(held_out).items()}
plot_surprisal(notes, tokenizer=model.tokenizer).savefig(picture, dpi=90)
