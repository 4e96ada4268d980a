"""The errors whose text is for the owner."""

from ..kernel.tools import problems as problems


class Refusal(Exception):
    """Something cannot be done. The text is for the owner: what happened, and what to do next."""


class Interrupted(Refusal):
    """Nothing was done, for a cause that may soon pass, such as a lost connection."""


class OutcomeUnknown(Refusal):
    """An act failed, and all or a part of it may have been done all the same."""
