"""`pratique restore` runs this on the restored store. Unfinished work may have been done since."""

import sys
from contextlib import closing
from datetime import UTC, datetime

from ..core.config.boot import Boot
from ..core.errors import Refusal
from ..core.language import speaking, tr, tr_later, tr_n
from ..core.messages import Addressed
from ..core.runtime.post import Post
from ..core.storage.store import Store
from .dependencies import Dependencies
from .records import reminders

QUOTED_CHARS = 300
MAYBE = tr_later("It may have been done since the backup, so I leave it. Ask again if you still want it.")


def _begin_rules_anew(deps: Dependencies, owner: int, now: datetime) -> None:
    """They may have dealt with all that has happened since."""
    collection = deps.collection(owner, "reminder")
    for entry in [entry for entry in collection.between() if "trigger" in entry.data]:
        entry.data["since"] = now.timestamp()
        collection.save(entry)
        with speaking(deps.languages.of(owner)):
            lines = [tr("This rule starts anew, and leaves out what has happened since the backup.")]
            if n := deps.firings.drop(entry.id):
                lines.append(
                    tr_n(
                        "I dropped {n} run that was waiting then. It may have been done since.",
                        "I dropped {n} runs that were waiting then. They may have been done since.",
                        n,
                    )
                )
            if entry.data.get("spent"):  # it was to run once, and that was the run
                collection.remove([entry])
                collection.mark_for_good()
                del lines[0]
            if lines:
                deps.triggers.tell(owner, [entry], " ".join(lines))


def settle(deps: Dependencies, notice: str, now: datetime) -> None:
    zone = deps.settings.timezone
    for owner in deps.settings.telegram.owners:
        deps.tell(Addressed(owner=owner), notice)
        for run in (unfinished := deps.journal.active(owner)):
            words, label = run.about or run.turn.words, run.base | run.about_label
            with speaking(deps.languages.of(owner)):
                what = f"{words[:QUOTED_CHARS]}…" if len(words) > QUOTED_CHARS else words
                text = tr("This was unfinished: {what}", what=what or tr("(an attachment)"))
                deps.tell(run, f"{text}\n{tr(MAYBE)}", label, hold="never")
                deps.end(run, "failed")
        if unfinished:  # the history would call undone what may have been done
            deps.conversations.drop(owner)
            deps.history.drop(owner)
        _begin_rules_anew(deps, owner, now)
        collection = deps.collection(owner, "reminder")
        for entry in collection.between(high=reminders.key(now)):
            if "code" in entry.data:  # a plain reminder does no harm twice
                reminders.advance(collection, entry, now, zone)
                with speaking(deps.languages.of(owner)):
                    due = reminders.when(entry, zone)
                    text = tr("The routine “{name}” was due {due}.", name=entry.data["text"], due=due)
                    to = Addressed(owner=owner, topic=entry.data["topic"])
                    deps.tell(to, f"{text}\n{tr(MAYBE)}", entry.label)
    deps.undo.abandon()


if __name__ == "__main__":
    boot = Boot.model_validate_json(sys.stdin.read())
    try:
        with closing(Store(boot.places.state(boot.name) / "state.db")) as store, store.transaction():
            deps = Dependencies(store, boot, Post(boot, store).send, lambda job: job.close())
            settle(deps, sys.argv[1], datetime.now(UTC))
    except Refusal as refusal:
        sys.exit(str(refusal))
