"""Routines and rules: saved plans that the clock, a mail, a page or a webhook starts."""

import json
import textwrap
from hashlib import sha256
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from ..labels import Principals
from ..rules import MailTrigger, PageTrigger, Trigger, WebhookTrigger
from .base import Kind, Line, Recipients, Record, Text, Tool, Words, principal


def _link(url: str) -> str:
    return url if "://" in url else f"https://{url}"


def code_digest(code: str) -> str:
    return sha256(code.encode(errors="replace")).hexdigest()


Code = Annotated[Text, AfterValidator(textwrap.dedent)]
PerDay = Annotated[int, Field(ge=1, le=10_000)]


class TriggerItem(Record):
    """What a page or a webhook has brought. Not `Item`, which a plug-in's record may be called."""

    title: str
    url: str
    text: str


class SavedPlan(BaseModel):
    """What the tools that make a routine or a rule have in common. Each also has `may_send_to` and `per_day`,
    which come last in its signature."""

    model_config = ConfigDict(defer_build=True)

    variable: ClassVar[str] = ""  # under which its code sees what has started it
    filters: ClassVar[tuple[str, ...]] = ()  # the arguments that only decide whether it starts
    name: Words
    code: Code

    def trigger(self) -> Trigger | None:
        """None for the clock."""
        return None

    def recipients(self) -> Principals:
        return frozenset(filter(None, map(principal, dict(self)["may_send_to"])))

    def has_terms(self) -> bool:
        """Whether the gate holds its runs to what its card said."""
        return bool(self.trigger() or self.recipients())

    def identity(self, run: str) -> str:
        """The gate and the orchestrator each work it out from the call and the run that made it."""
        return sha256(json.dumps([run, type(self).__name__, self.model_dump_json()]).encode()).hexdigest()[
            :32
        ]


class RoutineOnMail(SavedPlan, Tool, name="routine.on_mail", kind=Kind.COMMIT):
    """A rule: `code` runs on each new mail `m` that fits. Alert with `show([m])`. `digest`: once a day.
    List in `may_send_to` all whom it writes to, but for a reply. Code first tries it on past mail.
    Past `per_day` messages it asks. `subject` fits replies too. `once`: one run, whatever `code` finds."""

    store = "reminder"
    variable, filters = "m", ("sender", "subject", "once")
    in_follow = in_routine = False
    sender: Line | None = None
    subject: Line | None = None
    once: bool = False
    may_send_to: Recipients = []
    per_day: PerDay = 5
    digest: bool = False

    @classmethod
    def enabled(cls, settings: Any) -> bool:
        return bool(settings.mail)

    def trigger(self) -> MailTrigger:
        return MailTrigger(sender=self.sender or "", subject=self.subject or "")


class RoutineTry(RoutineOnMail, name="routine.try", kind=Kind.READ):
    """Tell the owner what a mail rule would have done. The interpreter calls it before `routine.on_mail`."""

    store = ""
    internal = True


class RoutineOnPage(SavedPlan, Tool, name="routine.on_page", kind=Kind.COMMIT):
    """On each new feed entry or change of a page, not on what is there now. `item` has title, url, text:
    for a page, what changed and then all of it."""

    store = "reminder"
    variable, filters = "item", ("url", "every_minutes", "once")
    destination = ("url",)  # its site sees it, again and again
    in_follow = in_routine = False
    url: Annotated[Words, AfterValidator(_link)]
    every_minutes: Annotated[int, Field(ge=1, le=50_000)] = 60
    once: bool = False
    may_send_to: Recipients = []
    per_day: PerDay = 5
    digest: bool = False

    @classmethod
    def enabled(cls, settings: Any) -> bool:
        return bool(settings.web)

    def trigger(self) -> PageTrigger:
        return PageTrigger(url=self.url, every_minutes=self.every_minutes)

    def content(self) -> dict[str, Any]:
        return {}


class RoutineOnWebhook(SavedPlan, Tool, name="routine.on_webhook", kind=Kind.COMMIT):
    """`item.text` is the body. Code gives the owner its address."""

    store = "reminder"
    variable, filters = "item", ("once",)
    in_follow = in_routine = False
    once: bool = False
    may_send_to: Recipients = []
    per_day: PerDay = 5
    digest: bool = False

    @classmethod
    def enabled(cls, settings: Any) -> bool:
        return bool(settings.webhooks)

    def trigger(self) -> WebhookTrigger:
        return WebhookTrigger()
