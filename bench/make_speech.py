"""Makes the logits that bench/speech.py decodes.

    python bench/make_speech.py CORPUS FOLDER

Sentences of CORPUS/valid.txt and CORPUS/test.txt are spoken, by Piper for clean speech and by
espeak-ng under white noise for noisy speech, and wav2vec2-base-960h listens. It needs espeak-ng,
piper-tts, torch and transformers.
"""

import argparse
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from piper import PiperVoice
from scipy.signal import resample_poly
from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

LISTENER = "facebook/wav2vec2-base-960h"
VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
DECIBELS = 25  # of speech over noise: with espeak-ng, nearly half of the words are then misheard
SETS = ("tune", "valid.txt", 2500), ("noisy", "test.txt", 10_000), ("clean", "test.txt", 3000)


def sentences(path: Path, words: int) -> Iterator[str]:
    """Random lines that can be read aloud as they are, without their punctuation."""
    lines = list(dict.fromkeys(path.read_text("utf-8").splitlines()))
    for place in np.random.default_rng(0).permutation(len(lines)):
        tokens = [token for token in lines[place].split() if re.search(r"\w", token)]
        text = " ".join(tokens)
        if 6 <= len(tokens) <= 20 and re.fullmatch(r"([a-z]+('[a-z]+)? )+", text + " "):
            yield text
            words -= len(tokens)
            if words <= 0:
                return


def noisy(text: str, rng: np.random.Generator) -> np.ndarray:
    command = ["espeak-ng", "-v", "en-us", "-s", "140", "--stdout", text]
    wave = subprocess.run(command, capture_output=True, check=True).stdout
    samples = np.frombuffer(wave, "<i2", offset=44) / 32768
    return samples + rng.normal(0, samples.std() * 10 ** (-DECIBELS / 20), len(samples))


def clean(text: str, voice: PiperVoice) -> np.ndarray:
    return np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    listener = Wav2Vec2ForCTC.from_pretrained(LISTENER).eval().bfloat16()
    ids = Wav2Vec2Processor.from_pretrained(LISTENER).tokenizer.get_vocab()
    hf_hub_download(VOICE[0], VOICE[1] + ".json")
    voice = PiperVoice.load(hf_hub_download(*VOICE))
    for seed, (name, source, words) in enumerate(SETS):
        rng = np.random.default_rng(seed)
        texts, heard = list(sentences(arguments.corpus / source, words)), []
        for text in texts:
            spoken = clean(text, voice) if name == "clean" else noisy(text, rng)
            spoken = resample_poly(spoken, 320, 441)  # from 22,050 Hz to 16,000
            with torch.inference_mode():
                samples = torch.tensor((spoken - spoken.mean()) / spoken.std()).bfloat16()
                heard.append(listener(samples[None]).logits[0].float().log_softmax(-1).numpy())
        np.savez(
            arguments.folder / name,
            log_probs=np.concatenate(heard),
            lengths=list(map(len, heard)),
            labels=sorted(ids, key=ids.get),
            references=[text.upper() for text in texts],
        )


if __name__ == "__main__":
    main()
