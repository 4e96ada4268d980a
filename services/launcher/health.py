"""Which services answer, and how long the queues are."""

import time
from contextlib import suppress

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from ..core.control import PULSE_S, Health
from ..core.settings import Boot, Places
from ..core.topology import EDGES, running
from .redis import MONITOR


def _beats(places: Places, name: str) -> bool:
    with suppress(OSError):
        return time.time() - places.status(name).lstat().st_mtime < 3 * PULSE_S
    return False


def look(places: Places) -> Health:
    boot = Boot.model_validate_json(places.boot(MONITOR).read_bytes())
    down = [name for name in running(boot.settings) if not _beats(places, name)]
    try:
        with Redis(
            unix_socket_path=str(places.socket("redis")),
            username=boot.redis_user,
            password=boot.redis_password,
            socket_timeout=0.2,  # the launcher must be quick to notice an order
            retry=Retry(NoBackoff(), 0),
        ) as redis:
            lengths = redis.pipeline(transaction=False)
            for edge in EDGES:
                lengths.llen(edge.queue)
            names = (f"{edge.sender}→{edge.receiver}" for edge in EDGES)
            return Health(down=down, queues=dict(zip(names, lengths.execute(), strict=True)))
    except RedisError:
        return Health(down=[*down, "redis"])
