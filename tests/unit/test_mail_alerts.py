"""What the owner reads when a forged or an automatic mail fits an alert."""

import pytest
from assistant import ALICE, letter
from mail_watching import Watching
from pratique.core.rules import Watches

pytestmark = pytest.mark.slow
ALERT = f"1. {ALICE} · Hello"
FORGED = "⚠ This mail may be forged: its sender is not proven."


def alert(a, more):
    """Gives a function that delivers a mail, and gives the lines that the owner then reads."""
    watching = Watching(a.boot, a._send)
    assert not a.run(f"routine.on_mail('Alice', 'show([m])', {more})")

    def come(mail):
        a.replies.clear()
        a.mailbox.deliver(mail)
        watching.watches.replace(Watches(owner=1, watches=a.watches))
        watching.look()
        assert not a.settle()
        return [line for reply in a.replies for line in reply.text.splitlines()[1:]]

    return come


@pytest.mark.parametrize(("more", "warning"), [(f"sender={ALICE!r}", [FORGED]), ("subject='Hello'", [])])
def test_an_alert_for_an_address_warns_of_a_sender_who_is_not_proven(assistant, more, warning):
    come = alert(assistant, more)
    assert come(letter(ALICE, authentic=False)) == [*warning, ALERT]
    assert come(letter(ALICE)) == [ALERT]


@pytest.mark.parametrize(
    "head",
    [
        b"Auto-Submitted: auto-replied (vacation)",
        b"X-MS-Exchange-Generated-Message-Source: Mailbox Rules Agent\r\nIn-Reply-To: <1@home.example>",
    ],
)
def test_a_note_of_absence_does_not_use_up_a_rule_for_one_mail(assistant, head):
    come = alert(assistant, f"sender={ALICE!r}, once=True")
    [told] = come(head + b"\r\n" + letter(ALICE))
    assert told.endswith("I keep waiting.")
    assert come(b"Auto-Submitted: auto-generated\r\n" + letter(ALICE)) == [ALERT]
    assert come(letter(ALICE)) == []


def test_a_lasting_rule_runs_on_a_note_of_absence(assistant):
    assert alert(assistant, f"sender={ALICE!r}")(b"Auto-Submitted: auto-replied\r\n" + letter(ALICE)) == [
        ALERT
    ]
