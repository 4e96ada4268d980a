"""Which messages are kept, under which label, and for how long."""

from ...core.labels import CONVERSATIONS, OUTSIDE, PRIVATE, Label
from ...core.privacy import secrecy
from ...core.settings import Settings
from ...core.storage.store import Store
from ..stores.journal import Run
from . import archive
from .archive import Archive, Kind


class Keeper:
    def __init__(self, store: Store, settings: Settings) -> None:
        store.migrate("recall", archive.MIGRATIONS)
        store.cleanups.append(self._expire)
        self._store, self._days = store, settings.recall.days

    def _expire(self) -> None:
        archive.expire(self._store, self._days)
        archive.compact(self._store)

    def heard(self, run: Run) -> None:
        """Once the run has its conversation's `base`. No outsider can shape the words, or take them away."""
        if not run.looks:
            self._add(run, Kind.OWN, run.turn.words, PRIVATE)

    def told(self, run: Run, text: str, label: Label, seen: Label) -> None:
        """`seen` is the label of all that the run has read. A trusted text takes it if it is tainted: any
        value can end a run, so its writers had a say in whether the text was said."""
        if not (run.conversation or run.routine):  # its `base` is not known yet
            return
        label |= run.base
        if run.routine:  # whether it ran at all may be anyone's doing
            seen |= OUTSIDE
        if label.trusted and not seen.trusted:
            label |= seen
        kind = Kind.UNASKED if run.routine else Kind.ANSWER if label.trusted else Kind.SHAPED
        self._add(run, kind, f"{run.heading}\n{text}" if run.heading and text else text, label)

    def _add(self, run: Run, kind: Kind, text: str, label: Label) -> None:
        if self._days and text.strip() and secrecy(label | run.base) != "vault":
            with self._store.transaction():
                Archive(self._store, run.owner).add(kind, run.request, text, label.kept(CONVERSATIONS))
