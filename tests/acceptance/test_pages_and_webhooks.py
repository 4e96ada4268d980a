"""A feed and a webhook set rules off in the whole system, with the fetcher's checks as they ship.

It all runs in a network namespace that has no way out, where the test's own server has a public address.
"""

import re
import sqlite3
from contextlib import closing
from email import message_from_bytes

import httpx
from feeds import item, rss
from pratique.launcher.demo.stage import until
from public_site import PUBLIC, Site, cut_off
from world import WAITING, System

PORT = 8081
OUTSIDERS = "\n\n— shaped by outsiders"


def test_a_feed_and_a_webhook_set_rules_off(tmp_path):
    with cut_off(), System(tmp_path) as system, Site(PUBLIC) as site, Site() as private:
        system.config |= {"web": {}, "webhooks": {"url": f"http://127.0.0.1:{PORT}"}}
        system.up()
        owner, site.feed = system.owner(), rss(1)

        def rule(plan):
            """What follows the receipt."""
            assert owner.run(plan) == "Done: a new rule."
            return owner.hear()

        said = rule(f"routine.on_page('News', 'say(item.title + \" \" + item.url)', '{site.url}/feed')")
        assert said == f"🔔 News\nI am watching this feed for new entries. It has 1 now.{OUTSIDERS}"

        site.feed = rss(item(2, "FEED-WORDS"), 1)
        with closing(sqlite3.connect(system.places.state("connectors") / "state.db")) as store, store:
            store.execute("UPDATE page_checks SET data = json_set(data, '$.at', 0)")  # an hour passes
        plan = "routine.on_webhook('Orders', 'mail.send(\"bob@b.example\", \"Order\", item.text)', "
        assert owner.run(plan + "may_send_to=['bob@b.example'])") == WAITING
        owner.tap(owner.card(), "Approve")
        assert {owner.hear() for _ in range(3)} == {
            "Done: a new rule.",
            "🔔 Orders\nIts webhook takes calls. The control bot has its address and secret.",
            f"🔔 News\nFEED-WORDS {site.url}/posts/2{OUTSIDERS}",
        }

        [how] = until(lambda: [m for m in owner.messages(system.telegram.control) if "Secret:" in m["text"]])
        url, secret = re.search(r"Address: (\S+)\nSecret: (\S+)", how["text"]).groups()
        assert how["text"].startswith("The webhook of your rule: Orders\n\n")
        assert f"curl -H 'Authorization: Bearer {secret}' -d Hello {url}\n" in how["text"]
        with httpx.Client(trust_env=False, headers={"Idempotency-Key": "1"}) as http:
            answers = [
                http.post(f"{url}/{its}", data={"note": "HOOK WORDS"}) for its in ("x", secret, secret)
            ]
        assert [answer.status_code for answer in answers] == [404, 200, 200]
        until(lambda: system.mailbox.sent)  # its receipt waits for the digest

        said = rule(f"routine.on_page('Inside', 'say(item.text)', '{private.url}/')")
        assert said.startswith("🔔 Inside\nI cannot fetch its page. That address leads to a private network.")
        assert private.asked == [] and len(owner.cards) == 1 and len(site.asked) == 2
        [(to, mail)] = system.mailbox.sent
        body = message_from_bytes(mail).get_payload(decode=True)
        assert (to, body.strip()) == (["bob@b.example"], b"note: HOOK WORDS")

        assert len(system.model.requests["planner"]) == 3 and not system.model.requests["reader"]
        assert not re.search(f"FEED-WORDS|HOOK WORDS|{secret}", system.seen_by_planner())
        files = [
            path for name in ("state", "logs") for path in (tmp_path / name).rglob("*") if path.is_file()
        ]
        holders = {path.parent.name for path in files if secret.encode() in path.read_bytes()}
        assert holders == {"backchannel", "connectors"}
        assert secret not in str(owner.messages(system.telegram.chat))
