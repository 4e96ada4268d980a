"""From an owner's message to a run that is ready to be planned: files parsed, voice notes transcribed."""

from datetime import datetime
from typing import Any

from ..core.errors import Refusal
from ..core.labels import PUBLIC, join
from ..core.language import tr
from ..core.messages import Answer, Output, Request
from ..core.tools import Attachment
from ..kernel.interpreter import codec
from ..kernel.interpreter.calls import received
from ..kernel.interpreter.machine import Machine
from . import jobs
from .dependencies import Dependencies
from .stores.conversations import Turn
from .stores.journal import Run, RunAttachment

ATTACHMENTS = "attachments"
VOICE = "voice note"
COMMENT_S = 30
MAX_ATTACHMENTS = 100


def _comment(request: Request, run: Run, active: list[Run]) -> Run | None:
    """Telegram sends a comment just before what it is about. Rather than make every request wait for that,
    start again when it comes."""
    if request.words or any(attached.origin == VOICE for attached in request.attachments):
        return None
    last = next((other for other in reversed(active) if not other.routine and other.topic == run.topic), None)
    if not last or last.state == "running" or last.looks:
        return None
    fits = len(last.enclosed) + len(run.enclosed) <= MAX_ATTACHMENTS
    return last if fits and (run.now - last.now).total_seconds() < COMMENT_S else None


def receive(deps: Dependencies, request: Request, active: list[Run]) -> Run:
    turn = Turn(words=request.words, language=request.language or deps.languages.of(request.owner))
    run = Run(owner=request.owner, topic=request.topic, turn=turn, now=datetime.now(deps.settings.timezone))
    run.list_in_view = (
        deps.choices.latest(run.owner, run.topic) if request.list_id is None else request.list_id
    )
    run.enclosed = [
        RunAttachment(origin=a.origin, id=deps.files.put(run, a.file, a.label), label=a.label)
        for a in request.attachments
    ]
    if run.enclosed:
        deps.files.trim(run.owner)
        files = [attached.file for attached in request.attachments]
        if comment := _comment(request, run, active):
            files[:0] = [file for old in comment.enclosed for file in deps.files.get(run.owner, [old.id])]
            run.turn.words, run.enclosed = comment.turn.words, comment.enclosed + run.enclosed
            run.list_in_view = comment.list_in_view
            deps.end(comment, "declined")
        run.state = "parsing"
        jobs.send_to_parse(deps, run, ATTACHMENTS, files, [attachment.label for attachment in run.enclosed])
    deps.journal.save(run)
    return run


def attach(deps: Dependencies, run: Run, output: Output) -> None:
    if output.error is not None:
        raise Refusal(tr("I could not read what you attached. Send it again."))
    parsed: Any = output.value
    pairs = list(zip(run.enclosed, parsed, strict=True))
    for heard in (read for attachment, read in pairs if attachment.origin == VOICE):
        if "error" in heard:
            raise Refusal(tr("I could not take your voice note: {error}.", error=heard["error"]))
        deps.tell(run, f"🎤 {heard['text']}")
        run.turn.words = f"{run.turn.words}\n{heard['text']}".strip()
    pairs = [pair for pair in pairs if pair[0].origin != VOICE]
    if unread := [pair for pair in pairs if "error" in pair[1]]:  # they can still be sent on
        lines = (
            tr("I could not read {name}: {error}.", name=read["name"], error=read["error"].rstrip("."))
            for _, read in unread
        )
        deps.tell(run, "\n".join(lines), join(attachment.label for attachment, _ in unread))
    run.state, run.enclosed = "queued", [attachment for attachment, _ in pairs]
    run.turn.attachments = [attachment.origin for attachment in run.enclosed]
    if pairs:
        answer = Answer(
            value=[jobs.attachment(deps, attachment.id, read) for attachment, read in pairs],
            label=PUBLIC,
            items=[attachment.label for attachment in run.enclosed],
        )
        value = received(m := Machine(lambda _: Answer(), PUBLIC, run.now), answer, list[Attachment], PUBLIC)
        value.raw.order = PUBLIC  # the owner chose what to attach
        run.variables = {ATTACHMENTS: codec.encode(m, value)}
    deps.journal.save(run)
