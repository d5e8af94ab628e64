"""The one exception family for mistakes that a user can make and fix."""


class MinnlpError(Exception):
    """Its message is one line: the file, the place, and how to fix it."""


class UsageError(MinnlpError, ValueError):
    """Options that are out of range or contradict each other. The command exits with status 2."""


class MinnlpWarning(UserWarning):
    """The work went on, but the user should know something about its result."""


def require(rules: dict[str, bool]) -> None:
    """Raise a UsageError that states the first rule which does not hold."""
    for rule, holds in rules.items():
        if not holds:
            raise UsageError(rule)


def expect(value: object, kind: type, how: str) -> None:
    """For arguments that are easily mixed up. `how` says where the right kind comes from."""
    if not isinstance(value, kind):
        raise UsageError(f"expected {kind.__name__}, not {type(value).__name__}; {how}")
