"""A trained role labeller."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from minnlp.data.propositions import (
    Predicate,
    PropositionFile,
    RoleSentence,
    parse_propositions,
    read_propositions,
)
from minnlp.data.tagged.conll import EMPTY
from minnlp.data.tagged.detection import tagged_format
from minnlp.data.tagged.raw_text import text_to_conllu
from minnlp.data.tagged.words import Conventions
from minnlp.devices import choose_device
from minnlp.errors import MinnlpError, require
from minnlp.finetuning.encoder import set_precision
from minnlp.tagging.batches import Corpus, PaddedBatch, as_sentences
from minnlp.tagging.examples import MAX_TRAINING_WORDS, refuse_long_sentences
from minnlp.tagging.lexicon import FORMAT_VERSION, Lexicon
from minnlp.tagging.roles.network import Contexts, RoleNetwork
from minnlp.tagging.roles.reports import VERB, RoleReport, role_report
from minnlp.tagging.roles.settings import RoleSettings
from minnlp.tagging.tags import TagSet
from minnlp.training.open_model_folder import stored_config

CONFIG = "roles.json"
NO_SENSE = "Y"  # a predicate that we found; its sense is not predicted
CORE_ROLE = re.compile(r"A(RG)?\d")  # a predicate has each of these once at most
PREDICATES_AT_ONCE = 64


class Frame(NamedTuple):
    predicate: int  # among the sentence's words, from 0
    roles: dict[int, str]  # by the place of the word


@dataclass(repr=False)
class RoleLabeller:
    """A trained role labeller. `train_roles` returns one, and `RoleLabeller.load` opens its folder."""

    lexicon: Lexicon
    settings: RoleSettings
    roles: list[str]  # the first is for no role
    marks_verb: bool  # whether the training file puts V on the predicate
    conventions: Conventions
    device: torch.device

    def __post_init__(self) -> None:
        self.network = RoleNetwork(self.lexicon, len(self.roles), self.settings).to(self.device).eval()
        self.lexicon.move_t5(self.device)

    def find(self, sentences: Iterable[Sequence[str]]) -> list[list[int]]:
        """The places of each sentence's predicates, from 0."""
        sentences = as_sentences(sentences)
        return self._analyse(sentences, [()] * len(sentences))[0]

    def label(
        self, sentences: Iterable[Sequence[str]], predicates: Sequence[Sequence[int]] | None = None
    ) -> list[list[Frame]]:
        """Each sentence's frames, for these predicates or else for those that `find` gives."""
        sentences = as_sentences(sentences)
        if predicates is not None:
            check_predicates(predicates, sentences)
        return self._analyse(sentences, [None] * len(sentences) if predicates is None else predicates)[1]

    def predict(self, text: str) -> list[tuple[str, list[tuple[str, str]]]]:
        """Each predicate of raw text, with its (role, word) pairs."""
        sentences = [each.words for each in self.parse(text.splitlines(), "the text", "text").sentences]
        return [
            (words[frame.predicate], [(role, words[index]) for index, role in frame.roles.items()])
            for words, frames in zip(sentences, self.label(sentences), strict=True)
            for frame in frames
        ]

    def parse(self, lines: Sequence[str], name: str, format: str | None = None) -> PropositionFile:
        format = format or tagged_format(lines)
        if format not in ("text", "conllu"):
            raise MinnlpError(f"{name}: looks tagged but is not CoNLL-U; give CoNLL-U, or add --format text")
        lines = text_to_conllu(lines, self.conventions) if format == "text" else lines
        file = parse_propositions(lines, name)
        refuse_long_sentences(file.sentences, name, MAX_TRAINING_WORDS)  # each predicate adds a whole column
        return file

    def relabel(self, file: PropositionFile) -> list[str]:
        """The file's lines with our roles. Predicates that it names are kept, and otherwise found."""
        predicates, _ = self._annotate(file.sentences)
        return file.relabelled(predicates)

    def evaluate(self, path: str | Path) -> RoleReport:
        """The labelled F1 on a Universal Propositions file, and the F1 of finding its predicates."""
        return self.report(annotated(read_propositions(path)))

    def report(self, sentences: list[RoleSentence]) -> RoleReport:
        return role_report(sentences, *self._annotate(sentences))

    def _annotate(self, sentences: Sequence[RoleSentence]) -> tuple[list[list[Predicate]], list[list[int]]]:
        """The predicates with our roles, and the places where we find predicates ourselves."""
        given = [[each.index for each in s.predicates] if s.is_annotated else None for s in sentences]
        found, frames = self._analyse([sentence.words for sentence in sentences], given)
        return list(map(self._as_predicates, sentences, frames)), found

    @torch.no_grad()
    def _analyse(
        self, sentences: list[Sequence[str]], given: Sequence[Sequence[int] | None]
    ) -> tuple[list[list[int]], list[list[Frame]]]:
        """The predicates that we find, and the frames of the given ones, or of ours where None is given."""
        found: list[list[int]] = [[] for _ in sentences]
        frames: list[list[Frame]] = [[] for _ in sentences]
        with torch.autocast(self.device.type, enabled=False):  # the caller's is meant for another model
            for numbers, rows, states in self._encode(sentences):
                is_predicate = (self.network.is_predicate(states).argmax(2).cpu() == 1) & rows.is_word
                for row, index in is_predicate.nonzero().tolist():
                    found[numbers[row]].append(index)
                wanted = [found[number] if (own := given[number]) is None else own for number in numbers]
                for row, frame in self._frames(states, rows, wanted):
                    frames[numbers[row]].append(frame)
        return found, frames

    def _frames(
        self, states: Tensor, rows: PaddedBatch, predicates: Sequence[Sequence[int]]
    ) -> Iterator[tuple[int, Frame]]:
        """The frame of each predicate in a batch, with its sentence's row."""
        chosen = [(row, index) for row, indices in enumerate(predicates) for index in indices]
        for start in range(0, len(chosen), PREDICATES_AT_ONCE):
            some = chosen[start : start + PREDICATES_AT_ONCE]
            found = self._roles(states, Contexts.around(some, rows))
            for (row, index), roles in zip(some, found, strict=True):
                yield row, Frame(index, {index + distance: roles[distance] for distance in sorted(roles)})

    def _encode(self, sentences: list[Sequence[str]]) -> Iterator[tuple[list[int], PaddedBatch, Tensor]]:
        """Batches of the sentences that have words: their numbers, their rows and their states."""
        if filled := [number for number, words in enumerate(sentences) if words]:
            corpus = Corpus([sentences[number] for number in filled], self.lexicon.vocabulary)
            for rows, states in self.network.reader.encode_corpus(corpus):
                yield [filled[number] for number in corpus.numbers_of(rows)], rows, states

    def _roles(self, states: Tensor, contexts: Contexts) -> list[dict[int, str]]:
        """For each predicate, its roles by their distance from it."""
        confidence, best = self.network.roles(self.network(states, contexts)).cpu().softmax(2).max(2)
        has_role = (best > 0) & contexts.rows.is_word
        if self.marks_verb:
            has_role &= contexts.distances != 0
        columns = (
            confidence[has_role],
            has_role.nonzero()[:, 0],
            contexts.distances[has_role],
            best[has_role],
        )
        found: list[dict[int, str]] = [{} for _ in best]
        for _, row, distance, number in sorted(zip(*map(Tensor.tolist, columns), strict=True), reverse=True):
            role = self.roles[number]
            if not (CORE_ROLE.fullmatch(role) and role in found[row].values()):  # the surest word keeps it
                found[row][distance] = role
        return found

    def _as_predicates(self, sentence: RoleSentence, frames: list[Frame]) -> list[Predicate]:
        senses = {predicate.index: predicate.sense for predicate in sentence.predicates}
        predicates = []
        for index, roles in frames:
            column = [EMPTY] * len(sentence.words)
            for place, role in (roles | {index: VERB} if self.marks_verb else roles).items():
                column[place] = role
            predicates.append(Predicate(index, senses.get(index, NO_SENSE), column))
        return predicates

    def save(self, folder: str | Path) -> None:
        """Write the whole model, with its vocabulary, vectors and T5, into a folder."""
        config = {"roles": self.roles, "marks_verb": self.marks_verb, "conventions": asdict(self.conventions)}
        self.lexicon.save(self.network, config, Path(folder, CONFIG))

    @classmethod
    def load(
        cls, folder: str | Path, device: str | torch.device | None = None, precision: str = "fp32"
    ) -> "RoleLabeller":
        """Open a folder that training or `save` wrote.

        Without a `device`, it uses a GPU if there is one. `precision` is T5's, as in `minnlp.load`.
        """
        chosen = choose_device(device)
        with stored_config(Path(folder, CONFIG), FORMAT_VERSION, "roles") as config:
            settings = RoleSettings.from_json(config["settings"])
            lexicon, weights = Lexicon.load(config, Path(folder), settings)
            conventions = Conventions(**config["conventions"])
            roles = TagSet(config["roles"]).names
            labeller = cls(lexicon, settings, roles, config["marks_verb"], conventions, chosen)
            labeller.network.load_state_dict(weights)
        set_precision(lexicon.t5.encoder if lexicon.t5 else None, precision, folder)
        return labeller


def check_predicates(predicates: Sequence[Sequence[int]], sentences: list[Sequence[str]]) -> None:
    fit = len(predicates) == len(sentences) and all(
        isinstance(places, Iterable) and set(places) <= set(range(len(words)))
        for places, words in zip(predicates, sentences, strict=True)
    )
    require({"give a list of predicates for each sentence, as places among its words from 0": fit})


def annotated(file: PropositionFile) -> list[RoleSentence]:
    """Universal Propositions leaves some sentences blank, which is not to say that they have no predicate."""
    return [sentence for sentence in file.sentences if sentence.is_annotated]
