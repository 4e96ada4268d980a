"""Rules on new mail, on the real processes and Dovecot."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import dovecot
import mail_account
import pytest
from pratique.launcher.demo.stage import ADDRESS, until
from signing import signed
from world import WAITING, System, letter

ANN, OTHER = "ann@a.example", "other@b.example"
MARKS = re.compile(rb"(?im)^(auto-submitted|x-auto-response-suppress):.*\n")
QUIET_S = 3


class Home:
    """A Pratique with a mailbox of its own."""

    def __init__(self, system, server, address):
        self.system, self.box, self.address = system, mail_account.new_user(server), address
        system.config["mail"] |= {"imap_url": self.box.url, "address": address}
        del system.config["mail"]["authserv_id"]
        system.up()
        self.owner = system.owner()

    def deliver(self, mail):
        with self.box.session() as client:
            assert client.append("INBOX", None, None, signed(mail, self.system.names))[0] == "OK"

    def rule(self, arguments):
        self.owner.run(f"routine.on_mail({arguments})")  # the trial's report
        if (answer := self.owner.hear()) == WAITING:
            self.owner.tap(self.owner.card(), "Approve")
            answer = self.owner.hear()
        assert "a new rule" in answer

    def model_calls(self):
        return sum(map(len, self.system.model.requests.values()))


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    with (
        mail_account.server_with(dovecot.namespace(folders=dovecot.SPECIAL_USE)) as server,
        System(tmp_path_factory.mktemp("one")) as one,
        System(tmp_path_factory.mktemp("other")) as other,
        ThreadPoolExecutor() as pool,
    ):
        yield list(pool.map(Home, (one, other), (server, server), (ADDRESS, OTHER)))


@pytest.mark.alone
def test_a_mail_fires_its_rule_within_five_seconds_and_nothing_calls_a_model(homes):
    home, took_s = homes[0], []
    home.rule(f"'Ann', 'say(m.subject)', sender={ANN!r}")
    calls = home.model_calls()
    for subject in ("At once", "After a while"):
        began = time.monotonic()
        home.deliver(letter(ANN, subject=subject))
        # It is proven, so its key was looked up in that time.
        assert home.owner.hear() == f"🔔 Ann\n{subject}\n\n— shaped by {ANN}"
        took_s.append(time.monotonic() - began)
        time.sleep(QUIET_S)
    print("From delivery to the chat, in seconds:", took_s)
    assert max(took_s) < 5 and home.model_calls() == calls == 1


def test_two_that_answer_each_other_stop_after_one_exchange(homes):
    for home in homes:
        home.rule("'Answer', \"mail.reply(m, 'Thanks.')\", subject='ping', per_day=20")

    def carry(change, most):
        """As their mail servers would, until it is quiet. Gives the number of answers."""
        homes[0].deliver(letter(OTHER, subject=f"Ping {most}"))
        for count in range(most):
            writer, reader = homes[count % 2], homes[1 - count % 2]
            sent, end = (
                writer.system.mailbox.sent,
                time.monotonic() + (20 if change or not count else QUIET_S),
            )
            until(lambda sent=sent, end=end: sent or time.monotonic() > end)
            if not sent:
                return count
            to, mail = sent.pop()
            assert to == [reader.address]
            reader.deliver(MARKS.sub(b"", mail) if change else mail)
        return most

    assert carry(False, 3) == 1
    assert len(homes[1].owner.cards) == 1  # the rule's own
    assert carry(True, 4) == 4  # the control: without the marks, they go on
