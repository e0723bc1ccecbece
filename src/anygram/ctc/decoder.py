"""The decoder, with pyctcdecode's calls."""

import math
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache, partial
from numbers import Real
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar
from weakref import WeakValueDictionary

from anygram._core.decode.beams import Search
from anygram._core.decode.fusion import Fusion
from anygram._core.decode.stepping import State
from anygram.ctc import constants as default
from anygram.ctc.alphabet import Alphabet
from anygram.ctc.fitting import Fitting
from anygram.ctc.language_model import (
    Folder,
    LanguageModel,
    check_weight,
    listing,
    make_folder,
    read,
    write,
)
from anygram.ctc.stream import Beam, Spans, Stream, Word, as_matrix
from anygram.ctc.tuning import Tuning, best_weights, word_errors
from anygram.errors import FileError, FormatError, InputError, OptionError, check_integer
from anygram.parallel import thread_map
from anygram.symbols import START

Result = TypeVar("Result")
MAX_BEAM_WIDTH = 1 << 20


class BeamSearchDecoderCTC:
    """CTC prefix beam search. Threads may share one. `build_ctcdecoder` makes it.

    The calls share these options. A frame keeps at most `beam_width` hypotheses, within
    `beam_prune_logp` of the best, and tries its likeliest label and those of `token_min_logp` or
    more. Each of the `hotwords` earns `hotword_weight`. `prune_history` keeps only the best of the
    hypotheses that end alike, which helps the best transcript and thins the others.
    `lm_start_state` is an earlier beam's `last_lm_state`, to go on from.
    """

    # transformers reads these, and `_alphabet` and `_model_key`.
    model_container: ClassVar["WeakValueDictionary[bytes, LanguageModel]"] = WeakValueDictionary()
    _ALPHABET_SERIALIZED_FILENAME = "alphabet.json"
    _LANGUAGE_MODEL_SERIALIZED_DIRECTORY = "language_model"

    def __init__(self, alphabet: Alphabet, language_model: LanguageModel | None = None) -> None:
        if language_model is not None and not isinstance(language_model, LanguageModel):
            raise OptionError(
                "language_model must be an anygram.ctc.LanguageModel; to use several models,"
                " join them with anygram.mix"
            )
        self._alphabet, self.language_model = alphabet, language_model
        self._model_key = os.urandom(16)
        if language_model is None:
            self.fitting = Fitting(alphabet, None, None)
        else:
            self.fitting = Fitting(alphabet, language_model.source.model, language_model.unigrams)
            self.model_container[self._model_key] = language_model

    def stream(
        self,
        beam_width: int = default.DEFAULT_BEAM_WIDTH,
        beam_prune_logp: float = default.DEFAULT_PRUNE_LOGP,
        token_min_logp: float = default.DEFAULT_MIN_TOKEN_LOGP,
        prune_history: bool = True,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = default.DEFAULT_HOTWORD_WEIGHT,
        lm_start_state: State | None = None,
    ) -> Stream:
        """A search that takes an utterance in chunks."""
        model, kernel = self.language_model, self.fitting.kernel
        bounded = model is not None and model.score_boundary
        context = [START] * bounded
        if lm_start_state is not None and model is not None:
            if not isinstance(lm_start_state, State):
                raise OptionError("lm_start_state must be the last_lm_state of an earlier beam")
            context = lm_start_state.symbols()
        alpha, beta, offset = (0, 0, 0) if model is None else model.weights()
        weight = check_weight("hotword_weight", hotword_weight)
        fusion = Fusion(kernel, alpha, beta, offset, self.fitting.hot_words(hotwords), weight)
        search = Search(
            fusion,
            check_integer("beam_width", beam_width, 1, MAX_BEAM_WIDTH),
            _check_threshold("beam_prune_logp", beam_prune_logp, 0),
            _check_threshold("token_min_logp", token_min_logp, math.inf),
            prune_history,
            context,
            context not in ([], [START]),
        )
        return Stream(search, kernel.size, bounded, model is not None)

    def decode(
        self,
        logits: Any,
        beam_width: int = default.DEFAULT_BEAM_WIDTH,
        beam_prune_logp: float = default.DEFAULT_PRUNE_LOGP,
        token_min_logp: float = default.DEFAULT_MIN_TOKEN_LOGP,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = default.DEFAULT_HOTWORD_WEIGHT,
        lm_start_state: State | None = None,
    ) -> str:
        """The best transcript of logits with a row a frame and a column a label."""
        limits = beam_width, beam_prune_logp, token_min_logp
        stream = self.stream(*limits, True, hotwords, hotword_weight, lm_start_state)
        return stream.feed(logits).text()

    def decode_words(
        self,
        logits: Any,
        beam_width: int = default.DEFAULT_BEAM_WIDTH,
        beam_prune_logp: float = default.DEFAULT_PRUNE_LOGP,
        token_min_logp: float = default.DEFAULT_MIN_TOKEN_LOGP,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = default.DEFAULT_HOTWORD_WEIGHT,
        lm_start_state: State | None = None,
    ) -> list[Word]:
        """The words of `decode`, with their frames and confidences."""
        limits = beam_width, beam_prune_logp, token_min_logp
        stream = self.stream(*limits, True, hotwords, hotword_weight, lm_start_state)
        return stream.feed(logits).words()

    def decode_beams(
        self,
        logits: Any,
        beam_width: int = default.DEFAULT_BEAM_WIDTH,
        beam_prune_logp: float = default.DEFAULT_PRUNE_LOGP,
        token_min_logp: float = default.DEFAULT_MIN_TOKEN_LOGP,
        prune_history: bool = default.DEFAULT_PRUNE_BEAMS,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = default.DEFAULT_HOTWORD_WEIGHT,
        lm_start_state: State | None = None,
    ) -> list[Beam]:
        """The best transcripts, in order."""
        limits = beam_width, beam_prune_logp, token_min_logp
        stream = self.stream(*limits, prune_history, hotwords, hotword_weight, lm_start_state)
        return stream.feed(logits).beams()

    def decode_batch(
        self,
        pool: object,
        logits_list: Iterable[Any],
        beam_width: int = default.DEFAULT_BEAM_WIDTH,
        beam_prune_logp: float = default.DEFAULT_PRUNE_LOGP,
        token_min_logp: float = default.DEFAULT_MIN_TOKEN_LOGP,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = default.DEFAULT_HOTWORD_WEIGHT,
        *,
        threads: int | None = None,
    ) -> list[str]:
        """`decode` for each utterance, on threads. A `pool`, if given, says only how many."""
        limits = beam_width, beam_prune_logp, token_min_logp
        start = partial(self.stream, *limits, True, _kept(hotwords), hotword_weight)
        return _each(lambda logits: start().feed(logits).text(), logits_list, _size(pool, threads))

    def decode_beams_batch(
        self,
        pool: object,
        logits_list: Iterable[Any],
        beam_width: int = default.DEFAULT_BEAM_WIDTH,
        beam_prune_logp: float = default.DEFAULT_PRUNE_LOGP,
        token_min_logp: float = default.DEFAULT_MIN_TOKEN_LOGP,
        prune_history: bool = default.DEFAULT_PRUNE_BEAMS,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = default.DEFAULT_HOTWORD_WEIGHT,
        *,
        threads: int | None = None,
    ) -> list[list[tuple[str, Spans, float, float]]]:
        """`decode_beams` for each utterance, on threads, without each beam's state."""
        limits = beam_width, beam_prune_logp, token_min_logp
        start = partial(self.stream, *limits, prune_history, _kept(hotwords), hotword_weight)
        found = _each(
            lambda logits: start().feed(logits).beams(), logits_list, _size(pool, threads)
        )
        return [[(beam.text, *beam[2:]) for beam in beams] for beams in found]

    def reset_params(
        self,
        alpha: float | None = None,
        beta: float | None = None,
        unk_score_offset: float | None = None,
        lm_score_boundary: bool | None = None,
    ) -> None:
        """Changes the weights that are given."""
        if self.language_model is not None:
            self.language_model.reset_params(alpha, beta, unk_score_offset, lm_score_boundary)

    def tune(
        self,
        logits: Iterable[Any],
        references: Iterable[str],
        *,
        beam_width: int = default.DEFAULT_BEAM_WIDTH,
        beam_prune_logp: float = default.DEFAULT_PRUNE_LOGP,
        token_min_logp: float = default.DEFAULT_MIN_TOKEN_LOGP,
        threads: int | None = None,
    ) -> Tuning:
        """Finds the alpha and beta that make the fewest word errors on utterances, and keeps them.

        Case is ignored. If no label ends a word, as in Chinese, characters are counted.
        """
        model = self.language_model
        if model is None:
            raise OptionError("there are no weights to tune; build the decoder with a model")

        def words(text: str) -> list[str]:
            found = self.fitting.key(text.casefold()).decode().split()
            return list("".join(found)) if self.fitting.wordless else found

        utterances = _each(partial(as_matrix, labels=self.fitting.kernel.size), logits, 1)
        texts = [references] if isinstance(references, str) else list(references)
        if len(texts) != len(utterances) or not all(isinstance(text, str) for text in texts):
            raise InputError(f"references must be {len(utterances)} strings, one an utterance")
        truths = list(map(words, texts))
        if not (total := sum(map(len, truths))):
            raise InputError("the references hold no words; give what was said in each utterance")
        errors = cache(lambda place, text: word_errors(truths[place], words(text)))
        limits = beam_width, beam_prune_logp, token_min_logp

        def error_rate(alpha: float, beta: float) -> float:
            model.reset_params(alpha, beta)
            found = self.decode_batch(None, utterances, *limits, threads=threads)
            return sum(map(errors, range(len(found)), found)) / total

        weights = model.alpha, model.beta
        try:
            tuning = best_weights(error_rate, *weights)
            weights = tuning.alpha, tuning.beta
        finally:
            model.reset_params(*weights)
        return tuning

    def save_to_dir(self, filepath: Folder) -> None:
        """Writes the alphabet, the weights and the model into a folder, as pyctcdecode does."""
        folder = Path(filepath)
        inner = folder / self._LANGUAGE_MODEL_SERIALIZED_DIRECTORY
        make_folder(folder)
        if self.language_model is not None:
            self.language_model.save_to_dir(inner)
        elif inner.exists():
            raise FileError(f"{inner} holds another decoder's model; remove it, or save elsewhere")
        write(folder / self._ALPHABET_SERIALIZED_FILENAME, self._alphabet.dumps())

    @classmethod
    def parse_directory_contents(cls, filepath: Folder) -> dict[str, str | None]:
        """The paths of a saved decoder's alphabet, and of its model's folder if it has one."""
        names = listing(filepath)
        alphabet, inner = (
            cls._ALPHABET_SERIALIZED_FILENAME,
            cls._LANGUAGE_MODEL_SERIALIZED_DIRECTORY,
        )
        if alphabet not in names:
            raise FormatError(f"{filepath} has no {alphabet}; name a folder made by save_to_dir")
        return {
            "alphabet": os.path.join(filepath, alphabet),
            "language_model": os.path.join(filepath, inner) if inner in names else None,
        }

    @classmethod
    def load_from_dir(cls, filepath: Folder, unigram_encoding: str | None = None) -> Self:
        """Opens a folder that this class or pyctcdecode saved."""
        paths = cls.parse_directory_contents(filepath)
        alphabet, inner = Alphabet.loads(read(str(paths["alphabet"]))), paths["language_model"]
        return cls(
            alphabet, LanguageModel.load_from_dir(inner, unigram_encoding) if inner else None
        )

    @classmethod
    def load_from_hf_hub(cls, model_id: str, cache_dir: str | None = None, **kwargs: Any) -> Self:
        """Downloads a decoder. The other arguments are those of the hub's `snapshot_download`."""
        from huggingface_hub import snapshot_download

        ours = [cls._ALPHABET_SERIALIZED_FILENAME, f"{cls._LANGUAGE_MODEL_SERIALIZED_DIRECTORY}/*"]
        options = {"allow_patterns": ours, **kwargs}
        return cls.load_from_dir(snapshot_download(model_id, cache_dir=cache_dir, **options))

    def cleanup(self) -> None:
        """Takes the model out of `model_container`. It is freed with the decoder in any case."""
        self.model_container.pop(self._model_key, None)

    @classmethod
    def clear_class_models(cls) -> None:
        cls.model_container.clear()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._alphabet, self.language_model)

    def __repr__(self) -> str:
        model = self.language_model
        weighted = model and f"{model.source.model!r}, alpha={model.alpha}, beta={model.beta}"
        return f"<{type(self).__name__}: {self.fitting.kernel.size} labels, {weighted}>"


def build_ctcdecoder(
    labels: Iterable[str] | Mapping[str, int],
    kenlm_model_path: Any = None,
    unigrams: Collection[str] | None = None,
    alpha: float = default.DEFAULT_ALPHA,
    beta: float = default.DEFAULT_BETA,
    unk_score_offset: float = default.DEFAULT_UNK_LOGP_OFFSET,
    lm_score_boundary: bool = default.DEFAULT_SCORE_LM_BOUNDARY,
    *,
    model: Any = None,
) -> BeamSearchDecoderCTC:
    """A decoder for an acoustic model's labels, in the order of its columns.

    `kenlm_model_path`, or `model`, is a model of words, characters or subwords, or its file.
    `LanguageModel` explains the rest.
    """
    alphabet, given = Alphabet.build_alphabet(labels), one_model(kenlm_model_path, model)
    if given is None:
        return BeamSearchDecoderCTC(alphabet)
    weights = alpha, beta, unk_score_offset, lm_score_boundary
    return BeamSearchDecoderCTC(alphabet, LanguageModel(given, unigrams, *weights))


def one_model(kenlm_model_path: Any, model: Any) -> Any:
    """The model, under whichever of its two names it was given."""
    if kenlm_model_path is not None and model is not None:
        raise OptionError("kenlm_model_path and model are one argument; give only one")
    return kenlm_model_path if model is None else model


def _check_threshold(name: str, value: float, most: float) -> float:
    if (type(value) is not float and not isinstance(value, Real)) or not value <= most:
        raise OptionError(f"{name} must be a log probability, such as -10, not {value!r:.60}")
    return value


def _kept(hotwords: Iterable[str] | None) -> Iterable[str] | None:
    """An iterator would serve only the first utterance."""
    return list(hotwords) if hasattr(hotwords, "__next__") and hotwords else hotwords


def _size(pool: object, threads: int | None) -> int | None:
    return getattr(pool, "_processes", None) if threads is None else threads


def _each(work: Callable[[Any], Result], batch: Iterable[Any], threads: int | None) -> list[Result]:
    def numbered(item: tuple[int, Any]) -> Result:
        try:
            return work(item[1])
        except InputError as error:
            raise InputError(f"utterance {item[0]}: {error}") from None

    if not isinstance(batch, Iterable) or getattr(batch, "ndim", 3) in (0, 2):
        raise InputError("a batch is a list of logits, one array an utterance; put one in a list")
    return list(thread_map(numbered, enumerate(batch), threads))
