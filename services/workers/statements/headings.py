"""The words that banks use, in English, German, French, Spanish, Dutch and Italian."""

import re
from functools import lru_cache

from .. import currencies
from .notation import folded

MAX_CHARS = 80
FILLERS = {"de", "del", "della", "di", "d", "du", "la", "l", "of", "en", "the", "van"}
_SECOND = "valu|valeur|valor|wert|rente|interest|start"  # a date, but not that of the booking
_FOREIGN = "foreign|fremd|orig|ursprung|oorspr|local|devise|extranj|ester|balance|saldo|fee|tax|gebuhr|limit"
_ACCOUNT = "iban|account|konto|rekening|compte|cuenta|conto"
_OTHER = (
    "counterparty|partner|zahlungsbeteiligt|tegenpartij|tegenrekening|contrepartie|contraparte|controparte"
)

# Patterns for each role, best first. They match the whole of a heading as `key` gives it.
_ROLES = {
    "date": [
        "buchung(stag|sdatum)?|(booking|posting|posted|post|completed)date|datecomptable|boek(ings)?datum",
        "(fecha|f|data)(contable|contabile|operacion|operazione)",
        "date|datum|fecha|data|(transaction|trans)date|dateop(eration)?|created|timestamp|booked(on|at)?|tag|day",
        f"(?!.*({_SECOND}))((date|datum|fecha|data).*|.*(date|datum))",
        "wertstellung.*|valuta|fvalor|(date|datum|fecha|data).*|.*(date|datum)",
    ],
    "amount": [
        "net|netto|netamount",
        "amount|betrag|umsatz|montant|importe|bedrag|importo",
        "(transaction|transactie|buchungs|umsatz|billing|creditdebit|debitcredit)(amount|bedrag|betrag)",
        "value|cantidad|monto|somme",
        f"(?!.*({_FOREIGN}|debit|credit))((amount|betrag|montant|importe|bedrag|importo).*|.*(amount|betrag))",
    ],
    "out": [
        "(amount|montant|importe|importo|betrag)?(debits?|debet|debito|soll|debe|dare|cargos?)(amount)?",
        "(money|paid|funds)?out|outflow|withdrawals?(amount|amt)?|ausgang|ausgaben?|belastung(en)?|lastschrift",
        "af|addebit[io]|uscit[ae]|gastos?|retiros?|spent",
    ],
    "in": [
        "(amount|montant|importe|importo|betrag)?(credits?|credito|haben|haber|avere|abonos?)(amount)?",
        "(money|paid|funds)?in|inflow|deposits?(amount|amt)?|eingang|einnahmen?|gutschrift(en)?|lodgements?",
        "bij|accredit[io]|entrat[ae]|ingresos?|depositos?|received",
    ],
    "sign": [
        "(sollhaben|sh|afbij|debitcredit|creditdebit|debetcredit|creditdebet|dc|cd|drcr|crdr|debehaber|dareavere)"
        "(kennzeichen|kz|indicator)?|sign|sens|segno|signo|vorzeichen|direction"
    ],
    "part": ["einzelbetrag|betragdetail|individualamount|amountdetails?|sousmontant|importosingolo"],
    "fee": [
        "fees?|gebuhr(en)?|frais|comision|commissione",
        "(transaction|bank|service|atm|fx|exchange|conversion|foreigntransaction)fees?|feeamount|commissions?"
        "|commissioni|comisiones|entgelte?|spesen|(transactie)?kosten",
    ],
    "reference": [
        "(creditor|structured|qr|esr|rf)(reference|ref|referenz)|strukturierte(referenz|mitteilung)"
        "|zahlungsreferenz|betalingskenmerk|gestructureerdemededeling|communicationstructuree"
    ],
    "end_to_end": [".*endtoend.*|eref|kundenreferenz|transactiereferentie"],
    "iban": [f"(?=.*({_ACCOUNT})).*({_OTHER}).*|tegenrekening(nummer)?|gegen(konto|iban)"],
    "payee_iban": [f"(?=.*({_ACCOUNT})).*(payee|recipient|beneficia|empfanger|begunstig).*"],
    "payer_iban": [f"(?=.*({_ACCOUNT})).*(payer|sender|zahlungspflichtig|auftraggeber|absender).*"],
    "account": ["(kontonummer)?iban(kontonummer|bban)?|kontonummer"],  # of either side
    "balance": [".*(balance|saldo|solde|kontostand).*|runningbal|guthaben"],
    "currency": [
        "(account|transaction|konto|buchungs)?(currency|wahrung)(code)?",
        "ccy|curr?|devise|monn(aie)?|divisa|moneda|munt(soort)?|valuta(code)?",
    ],
    "status": ["status|state|statut|etat|estado|stato|info"],
    "party": [
        "(name|naam|nom|nombre|nome)?(counterparty|zahlungsbeteiligter|tegenpartij|contrepartie|controparte)(name)?",
        "(begunstigter|empfanger)(zahlungspflichtiger|auftraggeber|absender)|auftraggeber(begunstigter|empfanger)",
        "payeepayer|payerpayee|partner(name)?|merchant(name)?|handler|handelaar|commercant|comercio|esercente|tiers",
        "tegenrekeninghouder|(name)?senderreceiver|name|naam(omschrijving)?|nom|nombre|nome",
    ],
    "payee": [
        "(name|nom)?(payee|recipient|beneficiary|(zahlungs)?empfanger|begunstigter?|beneficiaire|beneficiario"
        "|begunstigde|ontvanger)(name)?"
    ],
    "payer": [
        "(name|nom)?(payer|sender|zahlungspflichtiger?|auftraggeber|absender|emetteur|ordenante|ordinante"
        "|opdrachtgever|betaler)(name)?"
    ],
    "note": [
        "(?!security).*(description|beschreibung|descripcion|omschrijving|descrizione|libelle|verwendungszweck).*",
        "(transaction|buchungs)?details?.*|desc|reason|vwz|narrative|narration|particulars|concepto|label|text|avisierungstext",
        "memo|notes?|(payment)?reference|purpose|.*mededeling(en)?|communications?|causale|observaciones|motif",
        "(buchungs|umsatz)text",
        "vorgang|movimiento|operazione|transaction|action|tipologia",
    ],
}

# Not booked, or never to be. Once booked, such a row is in a later export, often with another date and text.
PENDING = re.compile(
    "(umsatz)?vorgemerkt|pending|offen|ausstehend|enattente|pendiente|behandeling|noncontabilizzato|attesa"
    "|reverted|declined|failed|cancell?ed|abgelehnt"
)
BALANCE = re.compile(
    "(opening|closing|starting|beginning|ending|previous|final|available|ledger)balance(as|at|on|asat)?"
    "|balance((brought|carried)forward|forward|bf|cf|as|asat|at|on)?|(brought|carried)forward"
    "|(anfangs|end|schluss|tages|begin|eind|alter|neuer|letzter)?(saldo|kontostand)(vom|am|per|op|al|a)?"
    "|saldo(contabile|disponibile)?(inicial|final|anterior|iniziale|finale)(al)?"
    "|(ancien|nouveau)?solde(initial|final|crediteur|debiteur|precedent)?(au)?"
)
TOTAL = re.compile(
    "(sub|grand)?tota(l|ls|le|li|les|al|ux).{0,20}|(gesamt|zwischen)?summe.{0,20}|sum|gesamt.{0,10}"
)


@lru_cache(4096)
def key(text: str) -> str:
    """A heading or a label without spacing, digits, accents, currencies and small words."""
    words = re.findall(r"[a-z]+", re.sub(r"[*:]in\b", "", folded(text[:MAX_CHARS])))
    # "Money in" needs its last word, and "Betrag in EUR" does not.
    while len(words) > 1 and currencies.code(words[-1], ""):
        words.pop()
        if words[-1] == "in" and words[:-1] not in ([], ["money"], ["paid"]):
            words.pop()
    joined = "".join(word for word in words if word not in FILLERS) or "".join(words)
    return re.sub("(?<=wa)e(?=hr)|(?<=mpfa)e|(?<=begu)e", "", joined)  # Waehrung, Empfaenger, Beguenstigter


@lru_cache(4096)
def _ranks(heading: str) -> dict[str, int]:
    return {
        role: ranks[0]
        for role, patterns in _ROLES.items()
        if (ranks := [rank for rank, pattern in enumerate(patterns) if re.fullmatch(pattern, heading)])
    }


def roles(cells: list[str]) -> dict[str, list[int]]:
    """For each role, the columns that may have it, best first."""
    found: dict[str, list[int]] = {role: [] for role in _ROLES}
    # Where there is a "Description 1", a plain "Description" is the account's.
    for *_, column, role in sorted(
        (rank, f"{cell} 1" in cells, column, role)
        for column, cell in enumerate(cells)
        for role, rank in _ranks(key(cell)).items()
    ):
        found[role].append(column)
    return found
