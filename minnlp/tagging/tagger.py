"""A trained tagger."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from minnlp.data.tagged import Sentence, TaggedFile, parse_tagged, tagged_lines
from minnlp.data.tagged.conll import EMPTY
from minnlp.data.tagged.detection import tagged_format
from minnlp.devices import choose_device
from minnlp.errors import MinnlpError
from minnlp.finetuning.encoder import set_precision
from minnlp.tagging.batches import Corpus, PaddedBatch, as_sentences
from minnlp.tagging.columns import TrainingFormat, share_known
from minnlp.tagging.examples import MAX_TAGGED_WORDS, Source, from_pairs, refuse_long_sentences, well_tagged
from minnlp.tagging.lexicon import FORMAT_VERSION, Lexicon
from minnlp.tagging.network import Network
from minnlp.tagging.reports import TagReport, tag_report
from minnlp.tagging.settings import TaggerSettings
from minnlp.tagging.tags import TagSet
from minnlp.training.open_model_folder import stored_config

CONFIG = "tagger.json"


@dataclass(repr=False)
class Tagger:
    """A trained tagger. `train_tagger` returns one, and `Tagger.load` opens its folder."""

    lexicon: Lexicon
    tags: TagSet
    origin: TrainingFormat
    device: torch.device

    def __post_init__(self) -> None:
        settings = self.lexicon.vocabulary.settings
        self.network = Network(self.lexicon, self.tags, settings).to(self.device).eval()
        self.lexicon.move_t5(self.device)

    def tag(self, sentences: Iterable[Sequence[str]]) -> list[list[str]]:
        """The tags of sentences that are already lists of words."""
        sentences = as_sentences(sentences)
        if not any(sentences):
            return [[] for _ in sentences]
        corpus = Corpus([words for words in sentences if words], self.lexicon.vocabulary)
        with torch.autocast(self.device.type, enabled=False):  # the caller's is meant for another model
            found = iter(self.decode(corpus, self.emissions(corpus)))
        return [next(found) if words else [] for words in sentences]

    def predict(self, text: str) -> list[list[tuple[str, str]]]:
        """Cut raw text into sentences and words, and pair each word with its tag."""
        file = self.parse(text.splitlines(), "the text", format="text")
        sentences = [sentence.words for sentence in file.sentences]
        return [list(zip(*pair, strict=True)) for pair in zip(sentences, self.tag(sentences), strict=True)]

    def retag(self, file: TaggedFile) -> list[str]:
        """The file's lines with our tags, and nothing else changed."""
        return file.retagged(self.tag(sentence.words for sentence in file.sentences))

    def evaluate(
        self, data: Source, word: str | None = None, tag: str | None = None, format: str | None = None
    ) -> TagReport:
        """The accuracy, and for spans the F1, on a tagged file or on sentences of (word, tag) pairs."""
        sentences = self.read_gold(data, word, tag, format)
        return self.report(sentences, self.tag(sentence.words for sentence in sentences))

    def report(self, sentences: list[Sentence], predicted: list[list[str]]) -> TagReport:
        return tag_report(sentences, predicted, self.lexicon.vocabulary.forms, bool(self.tags.scheme))

    @torch.no_grad()
    def emissions(self, corpus: Corpus) -> Iterator[tuple[PaddedBatch, Tensor]]:
        for rows, states in self.network.reader.encode_corpus(corpus):
            yield rows, self.network.output(states)

    def decode(self, corpus: Corpus, batches: Iterable[tuple[PaddedBatch, Tensor]]) -> list[list[str]]:
        """From batches of emissions to each sentence's tags, in the corpus's order."""
        chosen = np.empty(len(corpus.types), np.int64)
        for rows, emissions in batches:
            is_word = rows.is_word.numpy()
            tags = self.network.output.decode(emissions, rows.lengths).cpu().numpy()
            chosen[rows.indices.numpy()[is_word]] = tags[is_word]
        return self.tags.decode(chosen, corpus.lengths.tolist())

    def parse(
        self,
        lines: Sequence[str],
        name: str,
        word: str | None = None,
        tag: str | None = None,
        format: str | None = None,
    ) -> TaggedFile:
        """Raw text or a tagged file. Columns that are not named are those that match the training file's."""
        format = format or tagged_format(lines)
        word = word or self.origin.word_column(format)
        tag = tag or self.origin.tag_column(lines, name, format, word, self.tags)
        file = parse_tagged(lines, name, word, tag, format, self.origin.conventions)
        refuse_long_sentences(file.sentences, name, MAX_TAGGED_WORDS)
        if word and file.sentences and all(set(each.words) == {EMPTY} for each in file.sentences):
            raise MinnlpError(
                f"{name}: has nothing in the column {word!r}, which the tagger reads; fill it in"
            )
        return file

    def read_gold(
        self, data: Source, word: str | None = None, tag: str | None = None, format: str | None = None
    ) -> list[Sentence]:
        if not isinstance(data, str | Path):
            return well_tagged(from_pairs(data), "the data", self.tags.scheme)
        lines = tagged_lines(data)
        format = format or tagged_format(lines)
        if format == "text":  # the reader of columns names the first line that does not fit
            format = "columns"
        sentences = self.parse(lines, str(data), word, tag, format).sentences
        found = [tag for sentence in sentences for tag in sentence.tags if tag != EMPTY]
        if not found or (tag is None and share_known(found, self.tags) < 0.5):  # our column may be wrong
            raise MinnlpError(
                f"{data}: has few or no tags like the tagger's ({', '.join(self.tags.names[:4])}, ...); "
                "give a file with such tags, or name their column with --tag"
            )
        return well_tagged(sentences, str(data), self.tags.scheme)

    def save(self, folder: str | Path) -> None:
        """Write the whole model, with its vocabulary, vectors and T5, into a folder."""
        config = {"tags": asdict(self.tags), "origin": asdict(self.origin)}
        self.lexicon.save(self.network, config, Path(folder, CONFIG))

    @classmethod
    def load(
        cls, folder: str | Path, device: str | torch.device | None = None, precision: str = "fp32"
    ) -> "Tagger":
        """Open a folder that training or `save` wrote.

        Without a `device`, it uses a GPU if there is one. `precision` is T5's, as in `minnlp.load`.
        """
        chosen = choose_device(device)
        with stored_config(Path(folder, CONFIG), FORMAT_VERSION, "tagger") as config:
            settings = TaggerSettings.from_json(config["settings"])
            lexicon, weights = Lexicon.load(config, Path(folder), settings)
            origin = TrainingFormat.from_json(config["origin"])
            tagger = cls(lexicon, TagSet(**config["tags"]), origin, chosen)
            tagger.network.load_state_dict(weights)
        set_precision(lexicon.t5.encoder if lexicon.t5 else None, precision, folder)
        return tagger
