"""What a provider's error means for the owner, and whether the call is worth making again."""

import random
from contextlib import suppress
from typing import Any

from pydantic_ai import ModelResponse
from pydantic_ai.exceptions import (
    ContentFilterError,
    ModelContextWindowExceededError,
    ModelHTTPError,
    ModelQuotaExceededError,
    OutputTokenLimitExceeded,
)

from ..core.config.models import ANTHROPIC, Choice, Models
from ..core.errors import Refusal
from ..core.language import tr
from ..core.llm.anthropic_api import WORKSPACE_FIX, workspace_fault
from ..core.llm.failures import Unreadable
from .breaker import Outage
from .wire import Exchange

MAX_RETRY_AFTER_S = 60


class OutOfCredit(Refusal):
    pass


def too_long() -> Unreadable:
    return Unreadable(tr("That is more than the model can read at once. Ask for less."))


def unusable(choice: Choice) -> Refusal:
    return Refusal(
        tr("{provider} gave an answer that I cannot read. Try again later.", provider=choice.title)
    )


def cut_off() -> Unreadable:
    return Unreadable(tr("The model's answer grew too long and was cut off. Ask for less at once."))


def declined() -> Unreadable:
    return Unreadable(tr("The model declined to answer. Try putting it another way."))


def require_whole(response: ModelResponse, choice: Choice) -> None:
    """Half a plan can be valid, and half an answer can mislead. An empty one is asked for again."""
    if response.finish_reason == "length":  # thinking counts towards the length
        raise cut_off()
    if response.finish_reason == "content_filter":
        raise declined()
    unnamed = response.finish_reason is None and choice.provider.api == "google"  # as Gemini's OTHER is
    if (unnamed or response.finish_reason == "error") and (response.text or response.tool_calls):
        raise unusable(choice)


def _is_flagged(fields: dict[str, Any]) -> bool:
    """By OpenAI's or OpenRouter's moderation."""
    match fields.get("error"):
        case {"code": "invalid_prompt" | "content_policy_violation"} | {"metadata": {"reasons": _}}:
            return True
    return False


def _is_too_long(fields: dict[str, Any]) -> bool:
    """As llama.cpp says it."""
    return isinstance(error := fields.get("error"), dict) and error.get("type") == "exceed_context_size_error"


def pause_s(tries: int) -> float:
    return float(min(0.5 * 2**tries, 8) * random.uniform(0.75, 1))


def _unavailable(text: str, exchange: Exchange) -> Outage:
    """An error that came with status 200 may have been billed, so that call is not made again."""
    retry = exchange.status != 200 and exchange.headers.get("x-should-retry") != "false"
    for name, unit_s in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            after_s = float(exchange.headers[name]) * unit_s
            return Outage(text, retry=retry and after_s <= MAX_RETRY_AFTER_S, after_s=after_s)
    return Outage(text, retry=retry)


def explained(error: Exception, exchange: Exchange, choice: Choice, models: Models) -> Exception:
    """Of a call that was answered. It never quotes the provider, who may quote the prompt."""
    status, provider = (
        error.status_code if isinstance(error, ModelHTTPError) else exchange.status,
        choice.title,
    )
    if choice.provider_name == ANTHROPIC and (cause := workspace_fault(models, status, exchange.fields)):
        return Refusal(" ".join([cause, tr(WORKSPACE_FIX), tr("Then restart Pratique.")]))
    if isinstance(error, ModelContextWindowExceededError) or status == 413 or _is_too_long(exchange.fields):
        return too_long()
    if isinstance(error, ContentFilterError) or _is_flagged(exchange.fields):
        return declined()
    if isinstance(error, OutputTokenLimitExceeded):
        return cut_off()
    if isinstance(error, ModelQuotaExceededError) or status == 402:
        return OutOfCredit(
            tr(
                "The {provider} account is out of credit, or at its spend limit. See its console.",
                provider=provider,
            )
        )
    if status == 200:
        return unusable(choice)
    if passing := status in (408, 409, 429) or status >= 500:
        advice = tr("Try again later.")
    elif choice.local:
        advice = tr("Check that it has the model {model}, and [providers] in config.toml.", model=choice.name)
    else:
        advice = tr(
            "Check the {provider} key, its account's credit, and [models] in config.toml.", provider=provider
        )
    text = tr(
        "{provider} answered with error {status}. {advice}", provider=provider, status=status, advice=advice
    )
    return _unavailable(text, exchange) if passing else Refusal(text)
