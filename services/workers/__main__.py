import asyncio
from contextlib import nullcontext
from typing import Literal

from pydantic import JsonValue

from ..core.errors import Refusal
from ..core.language import tr
from ..core.llm.failures import Unreadable
from ..core.llm.metering import metering
from ..core.llm.models import model
from ..core.llm.recording import recording
from ..core.llm.stopping import Stopper
from ..core.messages import Cancel, File, Job, Output, Parse, Question
from ..core.privacy import is_private
from ..core.runtime.process import Context, serve
from ..core.tools import Budget, Compute
from . import budget, compute, jobs, reader
from .documents import parsing
from .isolation import confinement

Role = Literal["worker", "private"]
Work = Question | Parse | Job
TRIGGERED_AT_ONCE = {Question: 4, Parse: 2, Job: 2}  # so the owner's jobs queue behind few of a flood's


async def start(context: Context) -> None:
    boot = context.boot
    models = {role: model(boot, role) for role in ("worker", "private") if role in boot.settings.choices}
    confinement.require(waived=boot.settings.policy.allow_unconfined_parsers)
    stopper = Stopper()
    turns = {kind: asyncio.Semaphore(most) for kind, most in TRIGGERED_AT_ONCE.items()}
    if boot.name in boot.machines:
        from .remote_post import RemotePost

        context.post = remote = RemotePost(boot, context.store)
        await remote.forget()

    def fail(job: Work) -> None:
        error = tr("The worker failed three times.")
        context.post.send("orchestrator", Output(run=job.run, step=job.step, error=error))

    async def outcome(job: Work, role: Role) -> tuple[JsonValue, File | None]:
        worker = models[role]
        match job:
            case Question():
                limits = reader.Limits(
                    boot.settings.choices[role].provider.context_tokens, boot.settings.budget.run_usd
                )
                return await reader.answer(job, worker, limits), None
            case Parse():
                return await parsing.parse(job, worker, boot), None
            case Job(tool=Compute.id):
                return await compute.solve(job, worker, boot), None
            case Job(tool=Budget.id):
                return await budget.consult(job, worker, boot.settings), None
        return await jobs.carry_out(job, worker, boot.settings)

    async def work(job: Work) -> None:
        role: Role = "private" if is_private(job.secrecy, boot.settings) else "worker"
        with recording() as sent_to, metering(triggered=job.triggered) as meter:
            try:
                async with stopper.working_for(job.run), turns[type(job)] if job.triggered else nullcontext():
                    value, file = await outcome(job, role)
                output = Output(run=job.run, step=job.step, value=value, file=file)
            except Refusal as refusal:
                output = Output(run=job.run, step=job.step, error=str(refusal))
                output.unreadable = isinstance(refusal, Unreadable)
        if meter.held_up and job.triggered:  # also if it went on without the model, as with a scanned page
            output = Output(run=job.run, step=job.step, error=meter.held_up)
        output.later = bool(meter.held_up and output.error)
        output.models, output.usd = sent_to, meter.usd
        context.post.send("orchestrator", output)

    context.post.on(Question, work, fail)
    context.post.on(Parse, work, fail)
    context.post.on(Job, work, fail)
    context.post.on(Cancel, lambda cancel: stopper.stop(cancel.run))


if __name__ == "__main__":
    serve(start)
