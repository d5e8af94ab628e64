"""Universal Propositions files: CoNLL-U, a column of predicate senses, then a column of roles for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from minnlp.data.tagged.conll import COLUMNS, EMPTY, Row, word_rows
from minnlp.data.text import read_lines
from minnlp.errors import MinnlpError

SENSE = len(COLUMNS)  # the English bank adds its columns after CoNLL-U's own
FLAG, FLAGGED = 8, "Y"  # the other languages' banks replace DEPS and MISC with a flag and the sense


@dataclass(frozen=True, slots=True)
class Predicate:
    index: int  # among the sentence's words, from 0
    sense: str  # such as come.03
    roles: list[str]  # one for each word: "_" for none, and in English "V" on the predicate itself


@dataclass(frozen=True, slots=True)
class RoleSentence:
    words: list[str]
    lemmas: list[str]
    upos: list[str]
    predicates: list[Predicate]
    lines: list[int]
    is_annotated: bool  # False where the senses are left blank, as against "_" for no predicate


@dataclass(frozen=True)
class PropositionFile:
    name: str
    sentences: list[RoleSentence]
    lines: Sequence[str]
    has_flags: bool

    def relabelled(self, predicates: Sequence[Sequence[Predicate]]) -> list[str]:
        """The file's lines, with these predicates for its sentences. The columns before them stay."""
        lines = list(self.lines)
        for sentence, found in zip(self.sentences, predicates, strict=True):
            if list(found) == sentence.predicates and lines[sentence.lines[0] - 1].count("\t") >= SENSE:
                continue
            found = sorted(found, key=lambda predicate: predicate.index)
            senses = {predicate.index: predicate.sense for predicate in found}
            for index, number in enumerate(sentence.lines):
                cells = lines[number - 1].split("\t")[:SENSE]
                if self.has_flags:
                    cells[FLAG:] = [FLAGGED if index in senses else EMPTY]
                roles = [predicate.roles[index] for predicate in found]
                lines[number - 1] = "\t".join([*cells, senses.get(index, EMPTY), *roles])
        return lines


def read_propositions(path: str | Path | None) -> PropositionFile:
    """A file to learn from or to score against, so it must have roles."""
    file = parse_propositions(list(read_lines(path)), str(path or "standard input"))
    predicates = (predicate for sentence in file.sentences for predicate in sentence.predicates)
    if all(role == EMPTY for predicate in predicates for role in predicate.roles):
        raise MinnlpError(
            f"{file.name}: has no roles; give a Universal Propositions file, "
            f"with predicates in column {SENSE + 1} and their roles after it"
        )
    return file


def parse_propositions(lines: Sequence[str], name: str) -> PropositionFile:
    """The columns of roles may be missing, and so may the column of senses."""
    has_flags = any(line.split("\t")[FLAG : FLAG + 1] == [FLAGGED] for line in lines if FLAGGED in line)
    sense = FLAG + 1 if has_flags else SENSE
    sentences = [as_sentence(rows, name, sense) for rows in word_rows(lines, name)]
    return PropositionFile(name, sentences, lines, has_flags)


def as_sentence(rows: list[Row], name: str, sense_column: int) -> RoleSentence:
    words, lemmas, upos = ([cells[column].strip(" ") for _, cells in rows] for column in (1, 2, 3))
    added = ["\t".join(cells[sense_column:]).split() for _, cells in rows]
    senses = {index: cells[0] for index, cells in enumerate(added) if cells and cells[0] != EMPTY}
    has_roles = bool(senses) and any(len(cells) > 1 for cells in added)
    for (number, _), cells in zip(rows, added, strict=True):
        fits = len(cells) == 1 + len(senses) if has_roles else set(cells[1:]) <= {EMPTY}
        if not fits:
            raise MinnlpError(
                f"{name}, line {number}: {max(len(cells) - 1, 0)} columns of roles for the sentence's "
                f"{len(senses)} predicates; give one for each, with {EMPTY} where the word has no role"
            )
    predicates = [
        Predicate(index, sense, [cells[column] if has_roles else EMPTY for cells in added])
        for column, (index, sense) in enumerate(senses.items(), start=1)
    ]
    return RoleSentence(words, lemmas, upos, predicates, [number for number, _ in rows], any(added))
