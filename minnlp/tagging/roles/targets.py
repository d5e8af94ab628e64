"""What the role labeller should predict for its training sentences, as numbers."""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor

from minnlp.data.propositions import Predicate, RoleSentence
from minnlp.data.tagged.conll import EMPTY
from minnlp.tagging.roles.network import MAX_DISTANCE
from minnlp.tagging.roles.syntax import WORD_LABELS, Syntax, tree_relation
from minnlp.tagging.tags import MISSING
from minnlp.tagging.vocabulary import as_tensor

MAX_SYNTAX_LABELS = 500  # of each kind; the commonest are kept


class Targets:
    """Some have a value for each word of the corpus. Others have one for each word around each predicate."""

    def __init__(self, sentences: list[RoleSentence], trees: list[list[Syntax]], roles: list[str]) -> None:
        words = [word for tree in trees for word in tree]
        self.is_predicate = as_tensor(flag for sentence in sentences for flag in predicate_flags(sentence))
        self.syntax = {name: number_labels([getattr(word, name) for word in words]) for name in WORD_LABELS}

        contexts = [
            (predicate, tree, context_of(predicate))
            for sentence, tree in zip(sentences, trees, strict=True)
            for predicate in sentence.predicates
        ]
        numbers = {role: number for number, role in enumerate(roles)}
        self.roles = as_tensor(numbers.get(each.roles[at], 0) for each, _, near in contexts for at in near)
        relations = [tree_relation(tree, each.index, at) for each, tree, near in contexts for at in near]
        self.syntax["kinship"] = number_labels(relations)  # its name in stored checkpoints

        lengths = as_tensor(len(near) for _, _, near in contexts)
        self.context_starts = torch.zeros_like(self.is_predicate)  # found by the predicate's own place
        self.context_starts[self.is_predicate == 1] = lengths.cumsum(0) - lengths


def predicate_flags(sentence: RoleSentence) -> list[bool]:
    places = {predicate.index for predicate in sentence.predicates}
    return [index in places for index in range(len(sentence.words))]


def context_of(predicate: Predicate) -> range:
    return range(
        max(predicate.index - MAX_DISTANCE, 0), min(predicate.index + MAX_DISTANCE + 1, len(predicate.roles))
    )


def number_labels(labels: Sequence[str]) -> Tensor:
    common = Counter(label for label in labels if label != EMPTY).most_common(MAX_SYNTAX_LABELS)
    numbers = {label: number for number, (label, _) in enumerate(common)}
    return as_tensor(numbers.get(label, MISSING) for label in labels)
