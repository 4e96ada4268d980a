"""How much of a cap the rules that outsiders can set off may spend. Reaching that stops nothing else."""

from ..core.language import tr_later

OWNERS_RESERVE = 0.2  # of a cap: rules leave its end, or the owner's next call would trip it
USED_UP = {
    "daily": tr_later(
        "Rules have spent ${spent:.2f} today, and the rest of the daily cap is kept for you. "
        "To give them more, raise budget.rules_share or budget.daily_usd in config.toml."
    ),
    "monthly": tr_later(
        "Rules have spent ${spent:.2f} this month, and the rest of the monthly cap is kept for you. "
        "To give them more, raise budget.rules_share or budget.monthly_usd in config.toml."
    ),
}
NEVER_FITS = tr_later(
    "One model call for this could cost ${worst:.2f}, which is more than all rules may spend in a day. "
    "Raise budget.rules_share or the caps in config.toml."
)


def limit(cap: float, share: float, spent_by_others: float) -> float:
    return min(share * cap, max(share, 1 - OWNERS_RESERVE) * cap - spent_by_others)
