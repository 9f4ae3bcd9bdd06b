"""A user's flags for IREE. They reach every run of IREE that one compilation makes, whichever back end starts it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from iree.compiler import api

_users_flags: ContextVar[Sequence[str]] = ContextVar("users_flags", default=())


@contextmanager
def users_flags(flags: Sequence[str]) -> Iterator[None]:
    token = _users_flags.set(flags)
    try:
        yield
    finally:
        _users_flags.reset(token)


def set_flags(session: api.Session, ours: Sequence[str]) -> None:
    """Sets ours and the user's. The kernels rely on ours, so those cannot be overridden."""
    taken = set(map(_name_of, ours))
    for flag in _users_flags.get():
        if _name_of(flag) in taken:
            raise ValueError(f"iree_flags: got {flag!r}, but attnc sets --{_name_of(flag)} itself")
        try:
            session.set_flags(flag)
        except ValueError as error:
            reason = str(error).splitlines()[-1].strip()
            raise ValueError(f"iree_flags: got {flag!r}, which a session of IREE refuses: {reason}") from None
    session.set_flags(*ours)


def _name_of(flag: str) -> str:
    return flag.lstrip("-").partition("=")[0]
