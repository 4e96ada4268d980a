"""The gate that every act passes, and the second bot, where the owner approves acts and stops the system.

Holds the control token, the vault and the audit log.
Hears acts from the orchestrator and alerts from the watchdog; it alone can tell
a connector to act, set the healer to work, or have a patch made a branch. It prompts no model.
"""

from ..core.sdk import load_telegram

load_telegram()
