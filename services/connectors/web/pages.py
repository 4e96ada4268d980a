"""Fetches one page from a stranger's server, within limits. No refusal quotes the URL or the answer.

It uses a bare transport, not a client: so there are no cookies, no proxies and no redirects but those here.
"""

import asyncio
import re
import time
import zlib
from contextlib import aclosing, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

import httpx

from ...core.errors import OutcomeUnknown, Refusal
from ...core.language import tr, tr_later
from ...core.messages import File
from ..api import tls
from .addresses import resolved

TIMEOUT_S = 20  # for a page, with all its redirects
CONNECT_S = 5  # for each of a name's addresses
MAX_BYTES = 10_000_000
MAX_REDIRECTS = 5
HEADERS = {"User-Agent": "Pratique", "Accept": "text/html, */*;q=0.8", "Accept-Encoding": "gzip"}
TOO_LARGE = tr_later("That page is larger than {mb} MB.")
CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


class TurnedAway(Refusal):
    def __init__(self, response: httpx.Response) -> None:
        super().__init__(tr("That site answered with error {status}.", status=response.status_code))
        self.retry_after_s, said = 0.0, response.headers.get("retry-after", "")
        with suppress(ValueError, OverflowError):
            wait_s = (
                float(said) if said.isdecimal() else parsedate_to_datetime(said).timestamp() - time.time()
            )
            self.retry_after_s = max(wait_s, 0)


@dataclass
class Fetched:
    file: File
    conditions: dict[str, str]  # the headers that ask it only for a newer version


@dataclass
class Requests:
    """How many have left this host, and were not turned away. A link may act when it is opened."""

    taken: int = 0

    async def trace(self, event: str, _: object) -> None:
        if event.endswith("send_request_headers.started"):
            self.taken += 1


async def fetch(address: str) -> File:
    requests = Requests()
    try:
        fetched = await _follow(address, requests, "", {})
        assert fetched  # since there was no condition
        return fetched.file
    except Refusal as refusal:
        if requests.taken:
            raise OutcomeUnknown(tr("{cause} The site may have got the request.", cause=refusal)) from None
        raise


async def fetch_if_changed(address: str, source: str, conditions: dict[str, str]) -> Fetched | None:
    """None if it has not. `conditions` go only to `source`, the URL that gave them."""
    return await _follow(address, Requests(), source, conditions)


def _conditions(headers: httpx.Headers) -> dict[str, str]:
    given = {condition: headers.get(name, "") for name, condition in CONDITIONS.items()}
    return {name: value for name, value in given.items() if re.fullmatch("[ -~]{1,500}", value)}


async def _follow(
    address: str, requests: Requests, source: str, conditions: dict[str, str]
) -> Fetched | None:
    try:
        async with asyncio.timeout(TIMEOUT_S):
            url = httpx.URL(address)
            for _ in range(MAX_REDIRECTS + 1):
                asked = conditions if str(url) == source else {}
                async with (
                    httpx.AsyncHTTPTransport(verify=tls()) as transport,
                    aclosing(await _get(transport, url, requests, asked)) as response,
                ):
                    if response.is_success:
                        file = _file(url, response.headers.get("content-type", ""), await _body(response))
                        return Fetched(file, _conditions(response.headers))
                    if asked and response.status_code == httpx.codes.NOT_MODIFIED:
                        return None
                    if response.is_client_error:
                        requests.taken -= 1
                    if not response.has_redirect_location:
                        raise TurnedAway(response)
                    url = url.join(response.headers["location"])
    except TimeoutError:
        raise Refusal(tr("That page took longer than {seconds} seconds.", seconds=TIMEOUT_S)) from None
    except (httpx.HTTPError, OSError, zlib.error):
        raise Refusal(tr("That site broke off, or its answer is damaged.")) from None
    except (httpx.InvalidURL, ValueError):
        raise Refusal(tr("That is not a valid web address, or it redirects to one that is not.")) from None
    raise Refusal(tr("That page redirects more than {most} times.", most=MAX_REDIRECTS))


async def _get(
    transport: httpx.AsyncHTTPTransport, url: httpx.URL, requests: Requests, conditions: dict[str, str]
) -> httpx.Response:
    """Connects to an address that was checked, so that the name is not looked up a second time."""
    if url.scheme not in ("http", "https") or not url.raw_host or not 0 <= (url.port or 0) <= 65535:
        raise Refusal(tr("I fetch only web addresses, which start with http:// or https://."))
    if url.userinfo:
        raise Refusal(tr("I do not fetch an address that holds a user name or a password."))
    headers = HEADERS | conditions | {"Host": url.netloc.decode()}
    extensions = {
        "sni_hostname": url.raw_host.decode(),
        "timeout": {"connect": CONNECT_S},
        "trace": requests.trace,
    }
    for address in await resolved(url.raw_host):
        request = httpx.Request("GET", url.copy_with(host=address), headers=headers, extensions=extensions)
        try:
            return await transport.handle_async_request(request)
        except (httpx.ConnectError, httpx.ConnectTimeout):
            continue
    raise Refusal(tr("That site cannot be reached, or its certificate is not valid."))


async def _body(response: httpx.Response) -> bytes:
    """httpx would inflate each chunk whole, and layer upon layer, before its size could be checked."""
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += chunk
        if len(body) > MAX_BYTES:
            raise Refusal(tr(TOO_LARGE, mb=MAX_BYTES // 10**6))
    encoding = response.headers.get("content-encoding", "").lower()
    if not re.search("gzip|deflate|br|zstd|compress", encoding):  # some servers name a charset there
        return bytes(body)
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    content = inflater.decompress(body, MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise Refusal(tr(TOO_LARGE, mb=MAX_BYTES // 10**6))
    if not inflater.eof or "," in encoding:
        raise zlib.error
    return content


def _file(url: httpx.URL, declared: str, content: bytes) -> File:
    found = re.match(r"[a-z0-9.+-]{1,60}/[a-z0-9.+-]{1,100}", declared := declared.lower())
    kind = found[0] if found else "text/html"
    name = " ".join((url.path.rstrip("/").rpartition("/")[2]).split())[-100:] or url.raw_host.decode()
    if kind == "text/html":  # a suffix counts for more than the type, and a page may be called README.md
        name = name.removesuffix(".html") + ".html"
    charset = re.search(r';\s*charset="?([a-z0-9_:.-]{1,40})', declared)
    content_type = f"{kind}; charset={charset[1]}" if charset else kind
    return File(name=name, content_type=content_type, content=content, url=str(url))
