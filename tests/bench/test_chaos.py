"""The short forms of `python -m bench.chaos` and `python -m bench.chaos_rules`. The model is scripted."""

import json
import random
import time

import pytest
from pratique.launcher.demo.stage import until

from bench import chaos, chaos_rules


@pytest.mark.alone
def test_nothing_is_lost_or_done_twice_through_kills_faults_and_a_full_disk(capsys):
    status = chaos.main(["--requests", "40", "--kills", "7", "--silence", "1"])
    found = json.loads(capsys.readouterr().out)
    assert [found[key] for key in ("unanswered", "missing", "twice", "damaged")] == [[]] * 4
    assert set(found["resume_s"]) == {*chaos.VICTIMS, "disk"} and found["slowest_resume_s"] <= 15
    assert found["faults"] and found["effects"] > 20 and found["killed_on_a_full_disk"] and status == 0


def test_a_tap_on_a_full_disk_counts_once_there_is_room_and_holds_up_no_command(tmp_path, monkeypatch):
    def card_and_a_full_disk():
        n = stage.ask(owner, "card")
        [card] = until(lambda: [m for m in control.sent if "reply_markup" in m and f"n{n}" in m["text"]])
        time.sleep(1)  # until it is stored as shown
        stage.fill()
        stage.telegram.tap(owner, card, "Approve")
        for _ in range(15):
            time.sleep(0.2)
            stage.fill()
        return n

    def answers():
        return [args["text"] for method, args in control.calls if method == "answerCallbackQuery"]

    monkeypatch.setattr(chaos, "FAULT_ODDS", 0)
    with chaos.Chaos(tmp_path, 1, 0) as stage:
        owner, control = chaos.OWNERS[0], stage.telegram.control
        stage.telegram.on_send = lambda bot, sent: "reply_markup" in sent or stage._hear(bot, sent)
        stage.start()
        n = card_and_a_full_disk()
        early = answers()
        (stage.disk / "ballast").unlink()
        assert until(lambda: stage.heard.get(n), 30)[0].startswith("done")
        assert early == [] and len(stage.mailbox.sent) == 1

        card_and_a_full_disk()
        stage.telegram.write(control, owner, "/pause")
        until(lambda: "Tap again" in str(control.sent) and not control.updates, 30)
        stage.telegram.write(control, owner, "/kill")
        assert stage.process.wait(60) == 0 and len(stage.mailbox.sent) == 1


@pytest.mark.alone
@pytest.mark.skipif(not chaos_rules.dovecot.PROGRAM, reason="Dovecot is not installed")
def test_rules_miss_no_mail_and_pass_no_limit_through_kills_and_cut_connections(tmp_path):
    blows = ["orchestrator", "uidvalidity", "connectors"]
    with chaos_rules.Home(tmp_path, 1, per_day=2) as home:
        chaos_rules.run(home, 20, blows, random.Random(1))
        found = chaos_rules.judged(home)
        assert found["faults"] == {} and found["booked"] == 20 and found["denied"] == 2
        assert found["cut_connections"]

        # The control: the verdict sees a mail that no rule has had, one sent twice, and a limit passed.
        home.delivered, home.per_day = 21, 1
        home.mailbox.sent += [([chaos_rules.BOOKS], chaos_rules.letter(5))] * 2
        assert {*chaos_rules.judged(home)["faults"]} >= {
            "not_booked",
            "not_filed",
            "twice",
            "sent_beyond_the_limit",
        }
