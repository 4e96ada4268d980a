"""The outside world: for now, one mailbox. Holds its password, and labels all that it reads.

It takes reads from the orchestrator, and acts from the backchannel alone. It prompts no model, and parses
nothing of a mail but its headers.
"""
