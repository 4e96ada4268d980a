import json
import os
import sqlite3
import stat
import subprocess
import sys
import zipfile
from contextlib import closing
from datetime import UTC, datetime, timedelta

import dovecot
import mail_account
import pytest
from feeds import rss
from loopback import Connectors
from pratique.backchannel import heals
from pratique.connectors.costs import booked
from pratique.core.errors import Refusal
from pratique.core.labels import PUBLIC
from pratique.core.messages import Perform, Reply
from pratique.core.runtime.post import Post
from pratique.core.storage.audit import Audit
from pratique.core.storage.places import Places
from pratique.core.storage.store import Store
from pratique.core.storage.switches import Switches
from pratique.core.storage.vault import Vault
from pratique.core.topology import between
from pratique.launcher import home, programs
from pratique.launcher.backup import archive as backup
from pratique.launcher.backup import restore, rewind
from pratique.launcher.demo.stage import until
from pratique.launcher.scratch import SCRATCH, scratch
from pratique.launcher.up import lock
from pratique.orchestrator import restored
from pratique.orchestrator.dependencies import Dependencies
from pratique.orchestrator.records import reminders
from pratique.watchdog import ledger
from public_site import PUBLIC as SITE
from public_site import Site, cut_off
from redis import Redis
from world import WAITING, Owner, System, letter

CONFIG = "[telegram]\nowners = [1]\n"


def rows(places, service, query):
    with closing(sqlite3.connect(places.state(service) / "state.db")) as store, store:
        return store.execute(query).fetchall()


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != "lock"}


def test_a_backup_made_while_running_brings_back_the_records_and_repeats_no_act(
    system, owner, spare, tmp_path_factory
):
    file = tmp_path_factory.mktemp("backups") / "pratique.zip"
    Vault(system.places, owner.id, home.vault_key(system.home)).add("will.txt", b"All to the cat.")
    owner.run("todo.add('Water the plants')")
    owner.attach("tea.txt", "One tea.", "expense.add(3, 'Tea', receipt=attachments[0])")
    assert owner.ask("Tell Bob.", "mail.send(['bob@example.com'], 'Hi', confirm('Hello.'))") == WAITING
    card = owner.card()
    made = system.cli("backup", file)
    assert made.returncode == 0 and "secrets" in made.stdout and "Warning" not in made.stdout
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    owner.tap(card, "Approve")
    assert owner.hear().startswith("Done") and system.mailbox.sent  # after the backup
    with pytest.raises(Refusal, match="is running"):
        restore.restore_backup(system.home, file)

    result = spare.cli("restore", file)
    assert result.returncode == 0 and "Spend since then is not counted" in result.stdout, result.stderr
    places, again = Places(spare.home, spare.home), Owner(spare, owner.id)
    assert (spare.home / "mcp" / "desk.json").read_bytes() == (system.home / "mcp" / "desk.json").read_bytes()
    assert rows(places, "watchdog", f"SELECT count(*) FROM calls WHERE owner = '{owner.id}'") == [(3,)]
    assert "restored the backup" in list(Audit(places).entries())[-1] and Switches(places).paused
    Switches(places).resume("", home.settings(spare.home))  # the pause is not what holds the act back
    spare.config["telegram"]["owners"] = [owner.id]
    others = f"DELETE FROM outbox WHERE receiver = 'chat' AND lane != 'chat.{owner.id}'"
    rows(places, "orchestrator", others)  # telling two hundred owners would take seconds
    again.tap(card, "Approve")
    spare.up()

    until(lambda: "This was unfinished: Tell Bob." in str(again.messages(spare.telegram.chat)))
    until(lambda: "This card is expired" in str(spare.telegram.control.calls))
    assert "back at its backup" in str(again.messages(spare.telegram.chat))
    said = "recall('bob', own=True)[0].text"
    again.write("Go on.", f"say({said} + todo.list()[0].text + vault.read('will.txt').text)")
    again.tap(again.card(), "Approve")
    until(lambda: "Tell Bob.Water the plantsAll to the cat." in str(again.messages(spare.telegram.chat)))
    assert spare.mailbox.sent == []
    again.write("The receipt.", "say('Here.', expense.list()[0].receipt)")
    until(lambda: b"One tea." in spare.telegram.files.values())


def test_after_a_restore_rules_repeat_nothing_and_go_on(tmp_path):
    (folder := tmp_path / "home").mkdir()
    places = Places(folder, folder)
    with (
        cut_off(),
        mail_account.server_with(dovecot.namespace(folders=dovecot.SPECIAL_USE)) as server,
        System(folder) as system,
        Site(SITE) as site,
    ):
        box, site.feed, sent = mail_account.new_user(server), rss(1), system.mailbox.sent
        system.config["mail"]["imap_url"], system.config["web"] = box.url, {}
        system.config["telegram"]["owners"] = [100]
        system.up()
        owner = system.owner()

        def heard(words):
            return [m for m in owner.messages(system.telegram.chat) if words in m["text"]]

        def an_hour_passes():
            rows(places, "connectors", "UPDATE page_checks SET data = json_set(data, '$.at', 0)")

        def happen(n):
            """A mail and a feed's entry. A new rule makes the connectors look at their pages."""
            site.feed = rss(*range(n, 0, -1))
            an_hour_passes()
            owner.write("Another.", f"routine.on_mail('Idle', 'say({n})', subject='never')")
            until(lambda: heard(f"Post {n}"))
            with box.session() as client:
                client.append("INBOX", None, None, letter("ann@a.example", subject=f"Invoice {n}"))
            until(lambda: any(f"Invoice {n}".encode() in mail for _, mail in sent))

        forward = "'mail.forward(m, \"bob@b.example\")', subject='invoice', may_send_to=['bob@b.example']"
        news = f"routine.on_page('News', 'say(item.title)', '{site.url}/feed')"
        owner.write("Two rules.", f"{news}\nroutine.on_mail('Bills', {forward})")
        owner.tap(owner.card(), "Approve")
        until(lambda: heard("It has 1 now") and heard("Done:"))
        assert system.cli("backup", file := tmp_path / "a.zip").returncode == 0
        happen(2)
        system.process.terminate()
        system.process.wait()

        assert system.cli("restore", file).returncode == 0
        Switches(places).resume("", home.settings(folder))
        an_hour_passes()
        system.up()
        until(lambda: heard("It has 2 now"))
        happen(3)
        assert len(heard("starts anew")) == len(sent) == 2 and len(heard("Post 2")) == len(owner.cards) == 1


@pytest.fixture
def places(tmp_path):
    (folder := tmp_path / "home").mkdir()
    (folder / "config.toml").write_text(CONFIG)
    return Places(folder, folder)


def book(places, id, micro_usd):
    places.state("watchdog").mkdir(parents=True, exist_ok=True)
    with closing(Store(places.state("watchdog") / "state.db")) as store:
        store.migrate("costs", ledger.MIGRATIONS)
        store.run("REPLACE INTO calls (id, micro_usd) VALUES (?, ?)", id, micro_usd)


def test_a_restore_keeps_what_was_there_and_what_was_spent_since(places, tmp_path):
    (skill := places.home / "skills" / "mine" / "SKILL.md").parent.mkdir(parents=True)
    skill.write_text("old")
    Switches(places).trip("The cap is reached.")
    book(places, "before", 1)
    backup.save(places, file := tmp_path / "backup.zip")
    skill.write_text("new")
    Switches(places).resume("", home.settings(places.home))
    book(places, "after", 20)
    with booked(Connectors(places.home, {}).boot, "sms", 1, 5):
        pass

    said = restore.restore_backup(places.home, file)

    [aside] = places.home.glob("before-restore-*")
    assert (skill.read_text(), (aside / "skills/mine/SKILL.md").read_text()) == ("old", "new")
    assert (places.switches / "tripped").exists() and "still counts" in said[0]
    assert rows(places, "watchdog", "SELECT total(micro_usd) FROM calls") == [(21,)]
    with pytest.raises(Refusal, match="limit"), booked(Connectors(places.home, {}).boot, "sms", 4.5, 5):
        pass


def opened(places, service):
    places.state(service).mkdir(parents=True)
    boot = Connectors(places.home, {}).boot.model_copy(update={"name": service})
    store = Store(places.state(service) / "state.db")
    return store, boot, Post(boot, store)


def test_an_act_on_its_way_is_dropped_and_a_reply_is_not(places):
    act, reply = (
        Perform(run="r", step="s", tool="mail.send", args={}),
        Reply(owner=1, text="Hi", label=PUBLIC),
    )
    for service, receiver, message in (("backchannel", "connectors", act), ("orchestrator", "chat", reply)):
        store, _, post = opened(places, service)
        with closing(store):
            post.send(receiver, message)
    assert rows(places, "backchannel", "SELECT receiver FROM outbox") == [("connectors",)]
    rewind.drop_work_in_flight(places)
    assert rows(places, "backchannel", "SELECT receiver FROM outbox") == []
    assert rows(places, "orchestrator", "SELECT receiver FROM outbox") == [("chat",)]


def test_an_act_that_waits_in_a_configured_redis_is_dropped_too(places, tmp_path):
    path, queue = tmp_path / "socket", between("backchannel", "connectors").queue
    (places.home / "config.toml").write_text(f'redis_url = "unix://{path}"\n{CONFIG}')
    backup.save(places, file := tmp_path / "a.zip")
    command = [programs.redis(), "--port", "0", "--unixsocket", path.name, "--save", ""]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as server:
        try:
            until(path.exists)
            with Redis(unix_socket_path=str(path)) as redis:
                assert redis.lpush(queue, "an act") and redis.set("another program's", 1)
                assert "Warning" not in str(restore.restore_backup(places.home, file))
                assert redis.keys() == [b"another program's"]
        finally:
            server.terminate()
    assert "Warning: the queues at redis_url" in str(restore.restore_backup(places.home, file))


def test_no_job_or_patch_of_the_healer_goes_on(places):
    store, _, _ = opened(places, "backchannel")
    with closing(store):
        store.migrate("heals", heals.MIGRATIONS)
        for state in ("working", "held", "approved", "made"):
            store.run("INSERT INTO heals (job, state) VALUES (?1, ?1)", state)
    rewind.drop_work_in_flight(places)
    assert rows(places, "backchannel", "SELECT job FROM heals WHERE state != 'expired'") == [("made",)]


def test_a_routine_that_came_due_since_is_skipped_and_named(places):
    (store, boot, _), told, now = opened(places, "orchestrator"), [], datetime.now(UTC)
    with closing(store):
        deps = Dependencies(store, boot, lambda _, reply, __: told.append(reply.text), None)
        collection, yesterday = deps.collection(1, "reminder"), reminders.key(now - timedelta(days=1))
        collection.add(
            yesterday, {"text": "Pay", "cron": "0 8 * * *", "topic": None, "code": "pay()"}, PUBLIC
        )
        collection.add(yesterday, {"text": "Call", "cron": "", "topic": None}, PUBLIC)
        restored.settle(deps, "Restored.", now)
        due = {entry.data["text"]: entry.key <= reminders.key(now) for entry in collection.between()}
    assert due == {"Pay": False, "Call": True} and "The routine “Pay” was due" in told[1]


def link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


def archive(path, members, **manifest):
    members = {"config.toml": CONFIG} | members
    names = sorted(getattr(name, "filename", name) for name in members)
    with zipfile.ZipFile(path, "w") as file:
        fields = {"format": 1, "made": "2026-01-01T00:00:00Z", "files": names} | manifest
        for name, content in ({"backup.json": json.dumps(fields)} | members).items():
            file.writestr(name, content)
    return path


@pytest.mark.parametrize(
    ("members", "manifest", "message"),
    [
        ({"secrets/../../../escaped": "x"}, {}, "no backup does"),
        ({"/secrets/escaped": "x"}, {}, "no backup does"),
        ({link("secrets/key"): "../../escaped"}, {}, "no backup does"),
        ({".kill": ""}, {}, "no backup does"),
        ({"state": ""}, {}, "no backup does"),
        ({}, {"format": 2, "files": None}, "newer Pratique"),
        ({}, {"files": ["config.toml", "secrets/lost"]}, "damaged"),
        ({"state/chat/state.db": "not a store" * 100}, {}, "store of chat is damaged"),
    ],
)
def test_a_bad_archive_is_refused_and_changes_nothing(places, tmp_path, members, manifest, message):
    file, before = archive(tmp_path / "bad.zip", members, **manifest), files(tmp_path)
    with pytest.raises(Refusal, match=message):
        restore.restore_backup(places.home, file)
    assert files(tmp_path) == before


def test_a_changed_or_cut_archive_is_refused_and_the_whole_one_is_not(places, tmp_path):
    whole = (file := archive(tmp_path / "a.zip", {"secrets/key": "the secret"})).read_bytes()
    for content in (whole.replace(b"the secret", b"the secreT"), whole[:-30], b""):
        file.write_bytes(content)
        with pytest.raises(Refusal, match="damaged"):
            restore.restore_backup(places.home, file)
    file.write_bytes(whole)
    with lock(places.home), pytest.raises(Refusal, match="is running"):
        restore.restore_backup(places.home, file)
    restore.restore_backup(places.home, file)
    assert (places.home / "secrets" / "key").read_text() == "the secret"


def test_a_link_that_a_service_laid_is_not_followed(places, tmp_path):
    book(places, "a", 1)
    (workers := places.state("workers")).mkdir()
    (workers / "own").write_text("own")
    (workers / "file").symlink_to(places.home / "config.toml")
    (workers / "folder").symlink_to(places.home)
    backup.save(places, tmp_path / "a.zip")
    with zipfile.ZipFile(tmp_path / "a.zip") as file:
        assert [name for name in file.namelist() if "workers" in name] == ["state/workers/own"]
    (workers / "state.db").symlink_to(places.state("watchdog") / "state.db")
    with pytest.raises(Refusal, match="is a link"):
        backup.save(places, tmp_path / "b.zip")


def test_a_backup_replaces_no_file_and_warns_of_a_vault_that_does_not_open(places, tmp_path):
    (places.home / "state").mkdir()
    (elsewhere := tmp_path / "encrypted disk").mkdir()
    places.state("backchannel").symlink_to(elsewhere)
    Vault(places, 1, home.vault_key(places.home)).add("a", b"a")
    (places.home / "secrets" / "vault_key").unlink()
    file = tmp_path / "a.zip"
    assert "does not open" in backup.save(places, file)[-1]
    for target, message in ((file, "exists"), (places.state("chat") / "b.zip", "might read it")):
        with pytest.raises(Refusal, match=message):
            backup.save(places, target)


@pytest.mark.parametrize("part", ["secrets", "switches", "state", "state/backchannel"])
def test_a_part_on_a_disk_that_is_not_mounted_is_not_left_out(places, tmp_path, part):
    (places.home / part).parent.mkdir(exist_ok=True)
    (places.home / part).symlink_to(disk := tmp_path / "disk")
    with pytest.raises(Refusal, match=f"{part} is a link to nothing"):
        backup.save(places, tmp_path / "a.zip")
    disk.mkdir()
    backup.save(places, tmp_path / "a.zip")


def test_a_restore_names_a_link_that_it_replaces(places, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    (places.home / "state").symlink_to(disk)
    book(places, "before", 1)
    backup.save(places, file := tmp_path / "a.zip")
    assert f"state was a link, and is none now. The old files are still in {disk}" in str(
        restore.restore_backup(places.home, file)
    )
    assert "was a link" not in str(restore.restore_backup(places.home, file))


def test_a_folder_that_cannot_be_read_is_not_left_out(places, tmp_path):
    Vault(places, 1, home.vault_key(places.home)).add("a", b"a")
    (vault := places.state("backchannel") / "vault").chmod(0)
    powerless = [programs.bubblewrap(), "--unshare-user", "--cap-drop", "ALL", "--dev-bind", "/", "/"]
    command = [*powerless, sys.executable, "-m", "pratique", "backup", tmp_path / "a.zip"]
    done = subprocess.run(command, env={"PRATIQUE_HOME": places.home}, capture_output=True, text=True)
    vault.chmod(0o700)
    assert done.returncode and "Permission denied: 'vault'" in done.stderr


def test_a_name_that_a_zip_cannot_hold_is_named(places, tmp_path):
    (places.home / "skills").mkdir()
    (places.home / "skills" / os.fsdecode(b"caf\xe9")).touch()
    with pytest.raises(Refusal, match=r"skills/caf.* is not UTF-8"):
        backup.save(places, tmp_path / "a.zip")


def test_what_a_killed_backup_left_goes_with_the_next_and_a_living_one_stays(places, tmp_path):
    (mine := tmp_path / ".backup-2025" / "mine").parent.mkdir()
    mine.touch()
    for parent in (places.home, tmp_path):
        (parent / f"{SCRATCH}killed" / "secrets").mkdir(parents=True)
    with scratch(tmp_path) as living:
        (living / "draft").touch()
        backup.save(places, tmp_path / "a.zip")
        assert list(tmp_path.rglob(f"{SCRATCH}*")) == [living]
    assert mine.exists()
