"""Stand-ins and real servers for the connectors. Each module's `serving(system)` is a context manager that
starts one, and adds it to the system's config and secrets."""

import pkgutil
from importlib import import_module


def serve_all(system, but=()):
    return {
        found.name: system.enter_context(import_module(f"{__name__}.{found.name}").serving(system))
        for found in pkgutil.iter_modules(__path__)
        if found.name not in but
    }
