"""The one kind of error that a user can mend."""

import difflib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A mistake in a file, an option or the set-up. The message is one line: the place, then the rule."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` in front of the message of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not in `known`, with the likeliest spelling."""
    names = list(known)
    close = difflib.get_close_matches(name, names, n=1) or [n for n in names if n.startswith(f"{name}_")]
    hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(names) or 'none'}"
    return InputError(f"unknown {kind} {name!r}; {hint}")


def require_known(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    """Raise the error for the first of `names` that is not in `known`."""
    for name in names:
        if name not in known:
            raise unknown(kind, name, known)
