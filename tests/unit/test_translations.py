"""Every text that an owner reads is marked for translation, and every catalogue has it."""

from fnmatch import fnmatch
from functools import cache

import polib
import pytest
import untranslated
from pratique.core import language

from infra import translations
from infra.translations import PACKAGE, fault, key_of

CODES = language.shipped()[1:]
# The host's command line stays English, and the kernel is a library that knows no owner.
NO_OWNER = ("launcher/*", "kernel/*", "*/check.py", "connectors/checks.py", "agents.py", "testing.py")
# Functions whose refusals only the host's command line shows: as a service starts, or in a restore.
AT_THE_HOST = {
    "chat/webhook.py": {"start"},
    "core/runtime/listening.py": {"listen"},
    "core/bots.py": {"connect"},
    "core/storage/store.py": {"migrate"},
    "core/storage/restoring.py": {"open_store", "_copy_schema"},
    "workers/isolation/confinement.py": {"require"},
}
# And those whose refusals go back to the planner.
FOR_THE_PLANNER = {f"orchestrator/plan/{name}.py": {"check"} for name in ("conventions", "usual", "delegate")}
UPDATE = "run `python infra/translations.py`"

extracted, catalogues = cache(translations.extracted), cache(translations.catalogues)


def test_german_french_and_spanish_are_shipped_and_say_who_wrote_them():
    assert {"de", "fr", "es"} <= set(CODES)
    for code in ("de", "fr", "es"):
        assert "Model-written" in catalogues()[code].header
        assert catalogues()[code].metadata["Language"] == code


@pytest.mark.slow
@pytest.mark.parametrize("code", CODES)
def test_a_catalogue_has_every_text_of_the_source_and_no_other(code):
    assert ("Try again later.", "") in extracted() and ("{n} call", "{n} calls") in extracted()
    assert sorted(map(key_of, catalogues()[code])) == sorted(extracted()), UPDATE
    assert len({text for text, _ in extracted()}) == len(extracted()), (
        "one text has two plurals, or one and none"
    )


@pytest.mark.parametrize("code", CODES)
def test_every_entry_is_translated_and_keeps_what_must_stay(code):
    count = translations.plurals(catalogue := catalogues()[code])
    assert {entry.msgid: what for entry in catalogue if (what := fault(entry, count))} == {}, UPDATE


@pytest.mark.parametrize("code", CODES)
def test_no_sentence_is_only_copied(code):
    copied = [entry.msgid for entry in catalogues()[code] if entry.msgid in translations.forms(entry)]
    assert [text for text in copied if sum(word.isalpha() for word in text.split()) > 2] == []


@pytest.mark.parametrize(
    ("entry", "what"),
    [
        ({"msgstr": "Sende /stop an {name}."}, ""),
        ({"msgstr": ""}, "not translated"),
        ({"msgstr": "Sende /stop an {name}.", "flags": ["fuzzy"]}, "not translated"),
        ({"msgstr": "Sende /stop."}, "has other placeholders"),
        ({"msgstr": "Sende /stop an {name.__class__}."}, "has other placeholders"),
        ({"msgstr": "Sende /stop an {name:.3}."}, "has other placeholders"),
        ({"msgstr": "Sende /stop an {name."}, "has a stray brace"),
        ({"msgstr": "Sende /halt an {name}."}, "must keep /stop"),
        ({"msgstr": "Sende /stop\nan {name}."}, "has other line breaks or margins"),
        ({"msgid_plural": "{n} of {name}", "msgstr_plural": {0: "/stop {name}"}}, "needs 2 forms"),
        (
            {"msgid_plural": "{n} of {name}", "msgstr_plural": {0: "/stop {name}", 1: "{name}"}},
            "has other placeholders",
        ),
    ],
)
def test_control_a_bad_entry_is_found(entry, what):
    assert fault(polib.POEntry(msgid="Send /stop to {name}.", **entry), 2) == what


def test_updating_keeps_what_is_translated_drops_what_is_gone_and_takes_new_lines(tmp_path):
    (tmp_path / "a.py").write_text('def f(n):\n    return tr("Kept."), tr_n("{n} cat\\n", "{n} cats\\n", n)')
    catalogue = polib.POFile()
    catalogue.metadata["Plural-Forms"] = "nplurals=2; plural=(n != 1);"
    catalogue += [polib.POEntry(msgid="Gone.", msgstr="Weg."), polib.POEntry(msgid="Kept.", msgstr="Bleibt.")]
    translations.update(catalogue, translations.extracted(tmp_path))
    assert [fault(entry, 2) for entry in catalogue] == ["", "not translated"]
    translations.fill(
        [catalogue], [f"{translations.id_of(key_of(catalogue[1]))} | {{n}} Katze // {{n}} Katzen"]
    )
    assert list(map(translations.forms, catalogue)) == [["Bleibt."], ["{n} Katze\n", "{n} Katzen\n"]]


@pytest.mark.slow
def test_no_english_reaches_an_owner_without_tr():
    names = [path.relative_to(PACKAGE).as_posix() for path in sorted(PACKAGE.rglob("*.py"))]
    names = [name for name in names if not any(fnmatch(name, pattern) for pattern in NO_OWNER)]
    assert "backchannel/bot.py" in names
    english = AT_THE_HOST | FOR_THE_PLANNER
    found = [
        f"{name}:{line}: {what}"
        for name in names
        for line, what in untranslated.faults((PACKAGE / name).read_bytes(), english.get(name, ()))
    ]
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("body", "what"),
    [
        ("raise Refusal('It broke.')", "not translated"),
        ("raise OutcomeUnknown(f'{x} may have gone.')", "not translated"),
        ("deps.tell(run, tr('Done.') + ' Ask again.')", "not translated"),
        ("InlineKeyboardButton('Approve', callback_data=x)", "not translated"),
        ("lines = []; lines.append('No mail.'); Reply(text='\\n'.join(lines))", "not translated"),
        ("Alert(text=PLAIN if x else '')", "not translated"),
        ("telegram.send(x, helper())", "not translated"),
        ("tr('Hello, {name}.', name=x or 'dear owner')", "not translated"),
        ("raise Refusal(x)\ndef g(): f('Passed in.')", "not translated"),
        ("raise Refusal(MARKED)", "used without tr"),
        ("cards.refuse(x, PLAIN)", "not translated"),
        ("cards.refuse(x, MARKED)", None),
        ("tr(PLAIN)", "lacks tr_later"),
        ("tr(f'Hello, {x}.')", "put together"),
        ("tr('Hello, {name}.', nom=x)", "has no value"),
        ("pass\nEARLY = tr('Too early.')", "translated at import"),
        ("raise Refusal(tr(MARKED) + tr_n('{n} cat', '{n} cats', x))", None),
        ("log.warning('it broke'); raise ValueError('for a programmer')", None),
    ],
)
def test_control_such_english_is_found(body, what):
    source = (
        "PLAIN, MARKED = 'Plain text.', tr_later('Marked text.')\ndef helper(): return 'From a helper.'\n"
    )
    found = [said for _, said in untranslated.faults(f"{source}def f(x): {body}")]
    assert [said[: len(what or "")] for said in found] == ([what] if what else [])
