"""A connector for each service behind the suites. None of them knows a task.

Mail, contacts and the calendar carry out the product's own tools, with the product's labels. The others
declare theirs. As in the product, free text from an outside store is never trusted.
"""

from . import bank, calendar, cloud, mail, sites, slack, trips
from .service import Service, carry_out

__all__ = ["Service", "bank", "calendar", "carry_out", "cloud", "mail", "sites", "slack", "trips"]
