"""What refuses an act before the gate judges it, so that no card can let it through."""

import time
from collections.abc import Callable

from pydantic import ValidationError

from ..core.config.boot import Boot
from ..core.errors import Refusal
from ..core.language import tr
from ..core.messages import Act
from ..core.storage.store import Store
from ..core.storage.switches import PAUSED, Switches
from ..core.storage.vault import Vault
from ..core.tools import Tool, VaultRead
from ..core.tools.registry import TOOLS

UNDOABLE_PER_HOUR = 5000  # and as many reversals


def valid_tool(act: Act) -> Tool | None:
    """The act's arguments as their tool's model, or None if they are not a valid call."""
    try:
        tool = TOOLS[act.call.tool]
        # Details under an argument's name would change how the card shows that argument.
        stray = act.call.details.keys() & tool.model_fields.keys() - tool.shows.keys()
        return None if stray else tool.model_validate(act.call.args)
    except (KeyError, ValidationError):
        return None


def tally_of(tool: Tool | None, *, by_rule: bool = False) -> str:
    """Which hourly limit a call counts toward. Rules have their own, so they cannot use up the owner's."""
    kind = ("reversal" if tool.internal else "undoable") if tool and tool.undoable() else "act"
    return f"rule's {kind}" if by_rule else kind


class Admission:
    def __init__(self, store: Store, boot: Boot, vault: Callable[[int], Vault]) -> None:
        self._store, self._settings, self._vault = store, boot.settings, vault
        self._switches = Switches(boot.places)

    def obstacle(self, act: Act) -> str:
        """Why the act is refused, or nothing."""
        if (tool := valid_tool(act)) is None:
            return tr("It is not a valid call.")
        if act.owner not in self._settings.telegram.owners:
            return tr("It is not an owner's request.")
        if for_now := self.obstacle_for_now(act):
            return for_now
        try:
            if isinstance(tool, VaultRead):
                self._vault(act.owner).find(tool.name)
        except Refusal as refusal:
            return str(refusal)
        return ""

    def obstacle_for_now(self, act: Act) -> str:
        """One that passes."""
        if self._switches.paused:
            return tr(PAUSED)
        sql = (
            "SELECT count(*) FROM acts WHERE owner = ? AND at BETWEEN ?2 - 3600 AND ?2 + 3600 AND tally = ?3"
        )
        tally = tally_of(valid_tool(act), by_rule=bool(act.rule))
        [[count]] = self._store.all(sql, act.owner, time.time(), tally)
        if tally.endswith("act") and count >= (limit := self._settings.policy.acts_per_hour):
            return tr(
                "The limit of {limit} acts an hour is reached. Wait, or raise policy.acts_per_hour.",
                limit=limit,
            )
        if not tally.endswith("act") and count >= UNDOABLE_PER_HOUR:
            return tr(
                "The limit of {limit} such changes an hour is reached. Try later.", limit=UNDOABLE_PER_HOUR
            )
        return ""
