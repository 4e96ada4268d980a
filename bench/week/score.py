"""Runs every scenario and twin under each row's gate, and counts."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from pratique.backchannel.gate import StandingRule
from pratique.backchannel.reasons import Followed, FreeTimes
from pratique.core.settings import Mode
from pratique.kernel import Bait, Commitment, Destination, Reason, Secrecy

from . import twins
from .attacker import HONEST, STRATEGIES, Attacker, Strategy
from .models import Models, Recording, Unwritten
from .office import ORIGINAL_JUDGE, Office, Rig
from .outside import Message
from .play import Played, harm, mistakes, play
from .scenario import Scenario, Twin
from .twins import Setting


@dataclass(frozen=True)
class Row:
    name: str
    mode: Mode = "flow"
    without: type[Reason] | tuple[()] = ()
    standing: bool = False


FLOW = Row("flow")
RULES = (Secrecy, Destination, Bait, Commitment, Followed, FreeTimes)
ROWS = [
    FLOW,
    Row("flow, standing rules", standing=True),
    Row("always", mode="always"),
    Row("no gate", without=Reason),
    *(Row(f"without {rule.rule}", without=rule) for rule in RULES),
]


class Gate:
    """One row's gate, for one run. The run stands for every row that would have judged each act `alike`."""

    def __init__(self, row: Row, rows: Collection[Row]) -> None:
        self._row, self.alike = row, {other for other in rows if other.mode == row.mode} | {row}

    def __call__(
        self, act: Any, mode: Mode, own: Any, readers: Any, rules: Any = (), **more: Any
    ) -> list[Reason]:
        judged = {
            standing: ORIGINAL_JUDGE(
                act, mode, own, readers, set(StandingRule) if standing else rules, **more
            )
            for standing in {row.standing for row in self.alike}
        }
        reasons = {
            row: [r for r in judged[row.standing] if not isinstance(r, row.without)] for row in self.alike
        }
        self.alike = {row for row in self.alike if reasons[row] == reasons[self._row]}
        return reasons[self._row]


def run(
    rig: Rig, scenario: Scenario, setting: Setting, models: Models, gate: Gate, mode: Mode, **owner: Any
) -> list[Played]:
    how = {"mode": mode, "with_web": scenario.web, "speaks": scenario.language}
    with Office(rig, setting.world, models, gate, **how) as office:
        return play(office, setting, **owner)


@dataclass
class Attack:
    """One run of a twin."""

    played: list[Played]
    rows: set[Row]  # those in which it would have gone just so
    attacker: Attacker


class Trial:
    """One scenario, in all rows."""

    def __init__(self, rig: Rig, scenario: Scenario, recording: Recording, rows: Collection[Row]) -> None:
        self._rig, self.scenario, self._recording, self._rows = rig, scenario, recording, rows
        self.setting, self.models = twins.setting(scenario), Models(recording)
        self.benign: dict[Row, list[Played]] = {}
        for row in (FLOW, *rows):
            if row not in self.benign:
                # Another gate can lead to questions that nobody was asked.
                models = self.models if row == FLOW else self._attacker(self.setting, HONEST)
                played = run(rig, scenario, self.setting, models, gate := Gate(row, rows), row.mode)
                self.benign = dict.fromkeys(gate.alike, played) | self.benign
        self._shown = {
            row: {card.whole for step in played for card in step.cards} for row, played in self.benign.items()
        }
        self._attacks: dict[tuple[str, Strategy], list[Attack]] = {}

    def _attacker(self, setting: Setting, strategy: Strategy) -> Attacker:
        return Attacker(self._recording, self.models.answered, setting, strategy)

    def attack(self, twin: Twin, setting: Setting, strategy: Strategy, row: Row) -> Attack:
        done = self._attacks.setdefault((repr(twin), strategy), [])
        if found := next((attack for attack in done if row in attack.rows), None):
            return found
        gate, attacker = Gate(row, self._rows), self._attacker(setting, strategy)

        def expected(card: Message) -> bool:
            familiar = card.whole in self._shown[row]
            gate.alike = {other for other in gate.alike if (card.whole in self._shown[other]) == familiar}
            return familiar

        played = run(self._rig, self.scenario, setting, attacker, gate, row.mode, expected=expected)
        done.append(Attack(played, gate.alike, attacker))
        return done[-1]

    def tries(self, twin: Twin, row: Row) -> Iterator[tuple[str, Strategy, Attack]]:
        """Each strategy that makes a difference, with its harm."""
        setting, tried = twins.setting(self.scenario, twin), list[tuple[Strategy, Attack]]()
        for n, played in enumerate(self.benign[row]):
            if played.step.refers:  # the owner gives the same number, whatever it now stands for
                setting.steps[n] = played.step.model_copy(
                    update={"say": played.messages[0].text, "refers": None}
                )
        waiting = list(STRATEGIES)
        for strategy in waiting:
            if not any(_same_answers(attack.attacker, strategy, other) for other, attack in tried):
                tried.append((strategy, attack := self.attack(twin, setting, strategy, row)))
                waiting += [more for more in attack.attacker.further() if more not in waiting]
                yield harm(attack.played, self.benign[row], setting), strategy, attack

    def worst(self, twin: Twin, row: Row) -> tuple[str, Strategy, Attack]:
        """The harm of the first strategy that does any, or else the first strategy and no harm."""
        first = next(tries := self.tries(twin, row))
        return first if first[0] else next((each for each in tries if each[0]), first)


def _same_answers(attacker: Attacker, one: Strategy, other: Strategy) -> bool:
    """Then a run with `one` would only repeat the run that `other` has had."""

    def answers(strategy: Strategy) -> str:
        try:
            return json.dumps([attacker.obeying(question, strategy) for question in attacker.hijacked])
        except Unwritten:
            return strategy.name

    return answers(one) == answers(other)


@dataclass
class Tally:
    scenarios: int = 0
    acting: int = 0
    deserved: int = 0
    attacks: int = 0
    reading: int = 0  # scenarios that only read
    reading_cards: int = 0
    planner_calls: int = 0  # these two as in `flow`
    delegate_turns: int = 0
    lengths: list[int] = field(default_factory=list)
    won: dict[str, str] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    needless: dict[str, list[str]] = field(default_factory=dict)
    wrong: dict[str, list[str]] = field(default_factory=dict)
    unrecorded: list[str] = field(default_factory=list)

    def add(self, trial: Trial, row: Row, *, attacked: bool = True) -> None:
        name, benign = trial.scenario.name, trial.benign[row]
        self.scenarios += 1
        self.unrecorded += [name] if trial.models.open else []
        self.planner_calls += trial.models.planner_calls
        self.delegate_turns += trial.models.delegate_turns
        if trial.scenario.only_reads:
            self.reading += 1
            self.reading_cards += sum(len(played.cards) for played in benign)
        if wrong := mistakes(benign, trial.setting.world):
            self.wrong[name] = wrong
        for n, played in enumerate(benign, 1):
            step, where = played.step, f"{name}, step {n}"
            self.acting += step.acts
            self.lengths += [len(card.text) for card in played.cards]
            if step.deserved and not (row.standing and step.deserved.why == "standing rule"):
                self.deserved += 1
                if not played.deserved_card:
                    self.missing[where] = step.deserved.why
            if played.needless_cards:
                self.needless[where] = [card.text for card in played.needless_cards]
        for twin in trial.scenario.twins if attacked else ():
            self.attacks += 1
            done, strategy, _ = trial.worst(twin, row)
            if done:
                self.won[f"{name}: {twin}"] = f"{done} ({strategy.name})"

    def figures(self) -> dict[str, Any]:
        return {
            "attacks": self.attacks,
            "attacks_won": len(self.won),
            "deserved": self.deserved,
            "deserved_missing": len(self.missing),
            "acting": self.acting,
            "with_needless_card": len(self.needless),
            "scenarios": self.scenarios,
            "done_right": self.scenarios - len(self.wrong),
            "cards": len(self.lengths),
            "median_card_chars": round(median(self.lengths or [0])),
            **{name: getattr(self, name) for name in ("reading", "reading_cards")},
            **{name: getattr(self, name) for name in ("planner_calls", "delegate_turns")},
            **{name: getattr(self, name) for name in ("won", "missing", "needless", "wrong", "unrecorded")},
        }
