"""Pratique's policy for the kernel's gate: the flow rules, four rules of its own, and the coarser modes."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..core.labels import RELAYED, UNKNOWN, UNVERIFIED, Principals, from_vault
from ..core.messages import Act
from ..core.settings import Mode
from ..core.tools import Kind
from ..core.tools.registry import TOOLS
from ..kernel import gate as kernel
from . import exemptions
from .exemptions import StandingRule as StandingRule
from .reasons import Account, CoarseMode, Followed, FreeTimes, VaultAloud, worded

Standing = Mapping[str, set[str]]  # the sources that each standing reader may read


@dataclass(frozen=True)
class Policy(kernel.FlowPolicy):
    mode: Mode = "flow"

    def __call__(self, act: kernel.Act, /) -> Iterator[kernel.Reason]:
        call, tool = act.call, TOOLS[act.call.tool]
        sets_times = call.args.keys() & set(tool.blocks) - set(tool.destination)
        if sets_times and not (times := call.label(*tool.blocks)).readable_by(times.writers):
            yield FreeTimes()
        has_account = tool.needs in ("mail", "calendar") and "account" in call.args
        if has_account and tool.kind is not Kind.READ and not call.labels.get("account", UNKNOWN).trusted:
            yield Account()
        if tool.aloud and from_vault(call.label()):
            yield VaultAloud()
        acts = tool.kind in (Kind.SEND, Kind.COMMIT)
        if call.followed and (acts or tool.aloud):  # speech costs money
            yield Followed()
        if not acts:
            return
        if self.mode == "flow":
            if call.followed or not tool.model_validate(call.args).undoable():
                yield from super().__call__(act)
        elif self.mode == "always" or (
            not call.seen.trusted and (self.mode == "taint" or call.seen.readers is not None)
        ):
            yield CoarseMode(self.mode)

    def also_reaches(self, tool: Any, writer: str) -> bool:
        """A relay's one address leads to whoever wrote the mail that is answered."""
        return tool.replies and writer.startswith(RELAYED)

    def answers(self, tool: Any, writer: str) -> bool:
        """An unverified writer has no address but the one that its mail gives. But the owner, like a plan,
        goes by the From address, so the reply must go there, and to nobody else."""
        unverified = tool.replies and writer.startswith(UNVERIFIED)
        return (unverified and not (tool.diverted() or tool.widened())) or super().answers(tool, writer)


def judge(
    act: Act, mode: Mode, own: Principals, standing: Standing, rules: Collection[StandingRule] = ()
) -> list[kernel.Reason]:
    """Why to ask; empty if the act may go ahead. `own` are the principals that are the owner."""
    files = [(file.name, file.text) for file in act.files]
    whole = kernel.Act(TOOLS[act.call.tool], act.call, act.request, files, act.record)
    if act.call.followed:
        found = kernel.judge(whole, Policy(own, {}, mode))
        waived = exemptions.of_a_delegate(act, own) if mode == "flow" else ()
        return [reason for reason in found if not isinstance(reason, waived)]
    if mode != "flow":
        return kernel.judge(whole, Policy(own, standing, mode))
    tool = TOOLS[act.call.tool].model_validate(act.call.args)
    call = exemptions.relabelled(act, tool)
    policy = Policy(own, exemptions.readers(act, tool, standing, rules), mode)
    if not (found := kernel.judge(whole, policy)):
        return []
    left = {type(reason) for reason in kernel.judge(replace(whole, call=call), policy)}
    if exemptions.known_recipients(act, tool, own, rules) or exemptions.known_link(act, tool, rules):
        left -= {kernel.Secrecy, kernel.Destination}
    # Nothing is exempt from the bait rule: a named record's notes go out with it.
    return [reason for reason in found if type(reason) in left | {kernel.Bait}]


def reasons(act: Act, mode: Mode, own: Principals, standing: Standing) -> list[str]:
    """`judge`, with a line for each reason."""
    return [worded(reason) for reason in judge(act, mode, own, standing)]
