"""Activation patching: the edit that puts in the values of another run, called the donor."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from minnlp.errors import UsageError, require
from minnlp.internals.edits import Edit, Indices, make_edit
from minnlp.internals.examples import Example, PerPrompt, own
from minnlp.internals.names import Globs, axes_of, position_axis, token_axes
from minnlp.internals.positions import Positions, are_fixed, as_positions, find_positions, is_collection
from minnlp.internals.trace import MADE_BY, Trace

Donor = Trace | Tensor


def patch(
    names: Globs, donor: Donor | list[Donor], donor_positions: Indices = None, **where: Indices
) -> Edit:
    """Put in another run's values, position for position. Targets past the donor's end are left alone.

    Args:
        names: The values to replace.
        donor: A trace, a tensor, or a list with one of those for each prompt. A tensor has the axes that
            the value has in a trace, with every position or with just the chosen ones. It may also be one
            vector for all of them.
        donor_positions: Where in the donor to read, if not at `positions`. There is one for each of
            `positions`, or one for them all.
        **where: `heads`, `neurons` or `positions`, to change only those.
    """
    is_per_prompt = is_collection(donor) and not isinstance(donor, Trace) and not hasattr(donor, "shape")
    donors = PerPrompt(list(map(as_donor, donor)), "donors") if is_per_prompt else as_donor(donor)
    has_both = donor_positions is None or where.get("positions") is not None
    require({"with donor_positions, also give the positions that receive them": has_both})
    origins = None if donor_positions is None else as_positions(donor_positions)
    edit = make_edit(names, lambda name, x, start: x, where, needs_unpadded=True)
    return Patch(**vars(edit), donors=donors, origins=origins)


def as_donor(given: Any) -> Donor:
    if not isinstance(given, Trace) and not hasattr(given, "shape"):
        raise UsageError(f"a donor is a trace or a tensor, not {type(given).__name__}; {MADE_BY}")
    return given if isinstance(given, Trace) else torch.as_tensor(given)


@dataclass(frozen=True, kw_only=True)
class Patch(Edit):
    """It gets its `change` from `resolve`, once the prompt, and with it the donor, is known."""

    donors: Donor | PerPrompt
    origins: Positions | None  # the donor's positions

    def resolve(self, name: str, example: Example) -> Edit:
        edit, donor = super().resolve(name, example), own(self.donors, example)
        given, positions = donor if isinstance(donor, Tensor) else donor[name], edit.where.get("positions")
        if given.dim() == 1:
            return replace(edit, change=partial(put_vector, given))
        if given.dim() != len(axes_of(name)):
            axes = ", ".join(axes_of(name))
            raise UsageError(f"a donor for {name} is one vector or is [{axes}], not {list(given.shape)}")
        if positions and (origins := self.find_origins(name, example, given, positions)):
            given = move(given, token_axes(name)[0], origins, positions)
        return replace(edit, change=partial(put, given, positions))

    def find_origins(self, name: str, example: Example, given: Tensor, positions: list[int]) -> list[int]:
        """The donor's position for each of the receiver's, or none if they are the same."""
        donor, axis = own(self.donors, example), token_axes(name)[0]
        length = given.shape[axis]
        if self.origins is not None:
            tokens = [""] * length if isinstance(donor, Tensor) else donor.axes(name)[axis][1]
            origins = find_positions(own(self.origins, example), tokens)
        elif isinstance(donor, Tensor) and length in (1, len(positions)) and length <= max(positions):
            origins = list(range(length))
        else:
            is_relative = self.positions is not None and not are_fixed(own(self.positions, example))
            if is_relative and position_axis(name) == "source" and length != len(example.source):
                raise UsageError(
                    f"{name}: the prompt has {len(example.source)} tokens and its donor has {length}; "
                    "say where to read with donor_positions"
                )
            return []
        if len(origins) not in (1, len(positions)):
            raise UsageError(
                f"{name}: the donor's positions {origins} do not pair with the positions {positions}; "
                "choose as many tokens in both, or one in the donor"
            )
        return origins * (len(positions) // len(origins))


def move(given: Tensor, axis: int, origins: list[int], positions: list[int]) -> Tensor:
    """A donor that holds at `positions` what this one holds at `origins`."""
    index = torch.zeros(max(positions) + 1, dtype=torch.long)
    index[positions] = torch.tensor(origins)
    return given.index_select(axis, index.to(given.device))


def put_vector(vector: Tensor, name: str, x: Tensor, start: int) -> Tensor:
    fits = len(vector) == x.shape[-1] and len(token_axes(name)) == 1
    require({f"a vector of {len(vector)} does not fit {name}, which is {list(x.shape[1:])}": fits})
    return vector.to(x).expand_as(x).clone()


def put(given: Tensor, positions: list[int] | None, name: str, x: Tensor, start: int) -> Tensor:
    check_fit(name, x.shape[1:], given.shape, positions)
    given = given[(slice(None),) * token_axes(name)[0] + (slice(start, None),)]
    shared = tuple(slice(min(sizes)) for sizes in zip(x.shape[1:], given.shape, strict=True))
    patched = x.clone()
    patched[:, *shared] = given[shared].to(x)
    return patched


def check_fit(name: str, receivers: torch.Size, donors: torch.Size, positions: list[int] | None) -> None:
    """Only targets may differ in length, and sources if the donor has every chosen position."""
    for index, axis in enumerate(axes_of(name)):
        is_chosen = positions is not None and index == token_axes(name)[0]
        is_covered = is_chosen and max(positions or [0]) < donors[index]
        if receivers[index] != donors[index] and axis != "target" and not is_covered:
            raise UsageError(
                f"{name}: the {axis} axis has size {receivers[index]} here and {donors[index]} in the donor; "
                "use prompts of one length on one model, or choose positions that both have"
            )
