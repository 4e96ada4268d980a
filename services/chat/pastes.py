"""Puts together a long text that the owner's app has sent as several messages.

Nothing marks the pieces, so they are known by their lengths and times. Telegram Desktop cuts at the best
break in the second half of a message, and other apps cut nearer its end.
"""

from itertools import pairwise

from telegram import Message

from ..core.bots import QUOTES, is_own, opens_with_quotation, rich_content
from ..core.errors import Refusal
from ..core.inert import MESSAGE_UNITS, units
from ..core.language import tr, tr_later
from .intake import topic

MIN_PIECE_UNITS = 2000
MIN_CUT_UNITS = 4000  # two pieces hold more than this, though the white space between them is trimmed
PIECES_APART_S = 2
MAX_PIECES = 100
TOO_LONG = tr_later("That text came as over 100 messages, which is too long for me. Send it as a file.")
QUOTED_ON = tr_later(
    "Telegram cut your message at the end of a quotation, so I took the rest as quoted too. "
    "If it was your own words, /stop and send it again, with them before the quotation."
)


def _typed(message: Message) -> str:
    return (message.text or "") if is_own(message) and rich_content(message) is None else ""


def may_go_on(message: Message) -> bool:
    return units(_typed(message)) >= MIN_PIECE_UNITS


def continues(last: Message, message: Message) -> bool:
    text, reply = _typed(message), message.reply_to_message
    if not (text and may_go_on(last)) or topic(message) != topic(last):
        return False
    if reply and reply != last.reply_to_message and reply.id != topic(message):
        return False
    if message.external_reply not in (None, last.external_reply) or message.quote not in (None, last.quote):
        return False
    if text == "/stop" and not (opens_with_quotation(message) or _ends_in_quotation(last)):
        return False  # obeyed by mistake, it does no harm
    soon = (message.date - last.date).total_seconds() <= PIECES_APART_S
    return soon and units(_typed(last) + text) > MIN_CUT_UNITS


def _ends_in_quotation(message: Message) -> bool:
    end = units(_typed(message).rstrip())
    return any(entity.type in QUOTES and entity.offset + entity.length >= end for entity in message.entities)


def _loses_quotation(last: Message, piece: Message) -> bool:
    """Either the quotation ended at the cut, or the app left its mark off the next piece: we cannot tell."""
    return _ends_in_quotation(last) and not opens_with_quotation(piece)


def _seam(before: str, after: str) -> str:
    """A full piece was cut wherever it ended. A shorter one was cut at a break, which is trimmed."""
    full = MESSAGE_UNITS in (units(before), len(before))  # apps count in either way
    return "" if full or before[-1].isspace() or after[0].isspace() else "\n"


def _whole(pieces: list[Message]) -> Message:
    if len(pieces) > MAX_PIECES:
        raise Refusal(tr(TOO_LONG))
    texts, entities = [_typed(pieces[0])], [entity.to_dict() for entity in pieces[0].entities]
    end, total = units(texts[0]), sum(units(_typed(piece)) + 1 for piece in pieces)
    for last, piece in pairwise(pieces):
        seam = _seam(_typed(last), _typed(piece))
        start = end + len(seam)
        if _ends_in_quotation(last):  # it overlaps the quotation on each side, which makes them one
            back = end - units(_typed(last)) + units(_typed(last).rstrip()) - 1
            stop = total if _loses_quotation(last, piece) else start + 1
            entities.append({"type": QUOTES[0], "offset": back, "length": stop - back})
        entities += [entity.to_dict() | {"offset": start + entity.offset} for entity in piece.entities]
        texts += [seam, _typed(piece)]
        end = start + units(_typed(piece))
    content = {"text": "".join(texts), "entities": entities}
    return Message.de_json(pieces[0].to_dict() | content, pieces[0].get_bot())


def joined(messages: list[Message]) -> list[Message]:
    """The messages, with each run of pieces merged into one."""
    runs: list[list[Message]] = []
    for message in messages:
        if runs and continues(runs[-1][-1], message):
            runs[-1].append(message)
        else:
            runs.append([message])
    return [_whole(run) if len(run) > 1 else run[0] for run in runs]


def quoted_on(messages: list[Message]) -> bool:
    """Whether `joined` takes for a quotation what Telegram has not marked as one."""
    return any(continues(*pair) and _loses_quotation(*pair) for pair in pairwise(messages))
