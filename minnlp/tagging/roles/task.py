"""Role labelling as the trainer sees it."""

from collections import Counter
from collections.abc import Container
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from minnlp.data.propositions import RoleSentence
from minnlp.data.tagged.conll import EMPTY
from minnlp.tagging.batches import PaddedBatch
from minnlp.tagging.network import summed_cross_entropy
from minnlp.tagging.roles.labeller import RoleLabeller
from minnlp.tagging.roles.network import Contexts
from minnlp.tagging.roles.reports import scored
from minnlp.tagging.roles.settings import RoleSettings
from minnlp.tagging.roles.syntax import WORD_LABELS, Syntax
from minnlp.tagging.roles.targets import Targets
from minnlp.tagging.task import SentenceTask, targets_of
from minnlp.training.card import ModelCard
from minnlp.training.task import Batch

PREDICATE_LOSS_WEIGHT = 0.3


class RoleTask(SentenceTask):
    metric, higher_is_better, kinds = "f1", True, "roles"
    settings: RoleSettings

    def __init__(
        self,
        labeller: RoleLabeller,
        train: list[RoleSentence],
        trees: list[list[Syntax]],
        valid: list[RoleSentence],
    ) -> None:
        self.labeller, self.network = labeller, labeller.network
        self.train, self.trees, self.valid = train, trees, valid
        roles = (role for sentence in train for each in sentence.predicates for role in scored(each))
        self.balance = dict(Counter(role for role in roles if role != EMPTY).most_common())
        self.targets = Targets(train, trees, labeller.roles)
        self.auxiliary_heads = self._new_auxiliary_heads()
        # The keys are the names in stored checkpoints.
        head = nn.ModuleDict({"network": self.network, "tutors": self.auxiliary_heads})
        super().__init__(labeller.lexicon, head, train, valid)

    def _new_auxiliary_heads(self) -> nn.ModuleDict:
        """The layers that predict what syntax the file has. They serve in training, and are not saved."""
        heads = nn.ModuleDict()
        for name, targets in self.targets.syntax.items():
            encoder = self.network.reader.encoder if name in WORD_LABELS else self.network.encoder
            if self.labeller.settings.syntax and targets.max() > 0:
                heads[name] = nn.Linear(encoder.width, int(targets.max()) + 1)
        return heads.to(self.labeller.device)

    def loss(self, batch: Batch) -> tuple[Tensor, int]:
        rows = self.corpus.rows(batch)
        states = self.network.reader(self.corpus, rows)
        is_predicate = targets_of(self.targets.is_predicate, rows)
        loss = PREDICATE_LOSS_WEIGHT * summed_cross_entropy(self.network.is_predicate(states), is_predicate)
        loss = loss + self._syntax_loss(WORD_LABELS, states, rows)
        return loss + self._role_loss(states, rows, is_predicate == 1), int(rows.lengths.sum())

    def _role_loss(self, states: Tensor, rows: PaddedBatch, is_predicate: Tensor) -> Tensor:
        if not is_predicate.any():  # zeros, since the optimiser would skip a weight with no gradient
            return 0 * torch.stack([weight.sum() for weight in self.head.parameters()]).sum()
        contexts = Contexts.around(is_predicate.nonzero().tolist(), rows)
        near = PaddedBatch.of(self.targets.context_starts[rows.indices[is_predicate]], contexts.rows.lengths)
        states = self.network(states, contexts)
        loss = summed_cross_entropy(self.network.roles(states), targets_of(self.targets.roles, near))
        return loss + self._syntax_loss(["kinship"], states, near)

    def _syntax_loss(self, names: Container[str], states: Tensor, rows: PaddedBatch) -> Tensor | float:
        return self.settings.syntax * sum(
            summed_cross_entropy(head(states), targets_of(self.targets.syntax[name], rows))
            for name, head in self.auxiliary_heads.items()
            if name in names
        )

    def evaluate(self) -> dict[str, float]:
        if not self.valid:
            return {}
        report = self.labeller.report(self.valid)
        return {"f1": report.f1, "predicate_f1": report.predicates.f1}

    def fingerprint(self) -> dict[str, Any]:
        train, valid = ([(each.words, each.predicates) for each in part] for part in (self.train, self.valid))
        return self.fingerprint_of(list(zip(train, self.trees, strict=True)), valid)

    def save(self, folder: Path) -> None:
        self.write_reports(folder, self.labeller.report(self.valid) if self.valid else None)
        self.labeller.save(folder)

    def card(self) -> ModelCard:
        summary = (
            f"Finds predicates, and gives the words around each one of {len(self.balance):,} roles. "
            f"It was trained on {self.statistics['training']}."
        )
        usage = 'minnlp roles predict THIS_FOLDER "Some text."'
        return ModelCard(
            "Semantic role labeller", summary, "token-classification", usage, self.card_metadata()
        )
