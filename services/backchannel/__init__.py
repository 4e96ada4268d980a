"""The gate that every act passes, and the second bot, where the owner approves acts and stops the system.

Holds the control token, the vault and the audit log.
Hears acts from the orchestrator and alerts from the watchdog; it alone can tell
a connector to act. It prompts no model.
"""
