from pydantic import ValidationError

from ..core.messages import Perform, Read, Result
from ..core.process import Context, serve
from ..core.settings import Refusal
from ..core.tools import TOOLS
from . import child, mail

UNKNOWN_OUTCOME = (
    "The connector stopped in the middle. This may or may not have happened: I did not repeat it."
)


async def start(context: Context) -> None:
    def fail(message: Read | Perform, error: str) -> None:
        context.post.send("orchestrator", Result(run=message.run, step=message.step, error=error))

    async def handle(message: Read | Perform) -> None:
        try:
            tool = TOOLS.get(message.tool)
            if tool is None or tool.gated() != isinstance(message, Perform):
                raise Refusal("An act must come through the gate.")
            call = tool.model_validate(message.args)
            if tool.needs == "calendar":
                result = await child.calendar(message, context.boot)
            else:
                attached = message.files if isinstance(message, Perform) else []
                answer, files = await mail.carry_out(call, attached, context.boot)
                result = Result(run=message.run, step=message.step, answer=answer, files=files)
            context.post.send("orchestrator", result)
        except ValidationError:
            fail(message, "It is not a valid call.")
        except Refusal as refusal:
            fail(message, str(refusal))

    context.post.on(Read, handle, lambda read: fail(read, "The connector failed three times."))
    context.post.on(Perform, handle, lambda act: fail(act, UNKNOWN_OUTCOME), attempts=1)


if __name__ == "__main__":
    serve(start)
