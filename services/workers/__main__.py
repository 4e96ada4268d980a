from ..core.messages import Output, Parse, Question
from ..core.models import model
from ..core.process import Context, serve
from ..core.settings import Refusal
from . import parsing, reader


async def start(context: Context) -> None:
    worker = model(context.boot, "worker")

    def fail(job: Question | Parse, error: str = "The worker failed three times.") -> None:
        context.post.send("orchestrator", Output(run=job.run, step=job.step, error=error))

    async def work(job: Question | Parse) -> None:
        try:
            value = await (
                reader.answer(job, worker) if isinstance(job, Question) else parsing.parse(job, worker)
            )
            context.post.send("orchestrator", Output(run=job.run, step=job.step, value=value))
        except Refusal as refusal:
            fail(job, str(refusal))

    context.post.on(Question, work, fail)
    context.post.on(Parse, work, fail)


if __name__ == "__main__":
    serve(start)
