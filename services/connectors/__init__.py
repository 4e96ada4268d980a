"""The outside world: one mailbox and one calendar. Holds their passwords, and labels all that it reads.

It takes reads from the orchestrator, and acts from the backchannel alone. It prompts no model, parses
nothing of a mail but its headers, and parses events only in a one-shot child.
"""
