"""Query options and paging."""

import html
import re
from urllib.parse import quote, urlencode

from .filters import Filter, at, comparable, property_id
from .wire import Refusal, new_id

DEFAULT_TOP, MAX_TOP = 10, 1000
MAX_FILTERED_DELTA = 5000
EXTENDED = ("singleValueExtendedProperties", "multiValueExtendedProperties")
ONLY_EXPANDED = (*EXTENDED, "attachments", "childFolders", "exceptionOccurrences", "calendarPermissions")
ONLY_SELECTED = ("internetMessageHeaders", "uniqueBody", "cancelledOccurrences", "originalStart")


def split(text, separator=","):
    """At each separator that is outside brackets and quotes."""
    parts, depth = [""], 0
    for token in re.findall(r"'[^']*'|.", text):
        depth += (token == "(") - (token == ")")
        if token == separator and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts if part.strip()]


def expansions(query):
    found = {}
    for each in split(query.get("$expand", "")):
        name, _, inner = each.partition("(")
        pairs = (option.partition("=") for option in split(inner[:-1], ";"))
        found[name.lower()] = {key.lower(): value for key, _, value in pairs}
    return found


def shaped(item, query):
    selected, expanded = split(query.get("$select", "").lower()), expansions(query)
    shown = {}
    for name, value in item.items():
        if name in ONLY_EXPANDED:
            if (inner := expanded.get(name.lower())) is None:
                continue
            if name in EXTENDED and "$filter" not in inner:
                raise Refusal(400, "ErrorInvalidUrlQueryFilter", "Extended properties need a filter by id.")
            if (found := [shaped(each, inner) for each in arranged(value, inner)]) or name not in EXTENDED:
                shown[name] = found
        elif (
            name.lower() in selected
            or name[0] == "@"
            or name == "id"
            or not (selected or name in ONLY_SELECTED)
        ):
            shown[name] = value
    return shown


def arranged(items, query):
    if "$filter" in query:
        items = filter(Filter(query["$filter"]), items)
    items = list(items)
    for key in reversed(split(query.get("$orderby", ""))):
        path, _, direction = key.partition(" ")
        items.sort(key=lambda item: comparable(at(item, path) or ""), reverse=direction.lower() == "desc")
    return items


def link(request, query):
    return f"{request.graph.api_url}{request.path}?{urlencode(query, quote_via=quote)}"


def size_of_page(request):
    top = request.query.get("$top") or request.prefers("odata.maxpagesize") or str(DEFAULT_TOP)
    if not top.isdigit():
        raise Refusal(400, "BadRequest", "$top is no whole number.")
    return min(int(top) or DEFAULT_TOP, MAX_TOP, request.graph.page_size)


def page(request, items):
    query, items = request.query, arranged(items, request.query)
    start = int(query.get("$skip", 0))
    end = start + size_of_page(request)
    answer = {"value": [shaped(item, query) for item in items[start:end]]}
    if query.get("$count") == "true":
        answer["@odata.count"] = len(items)
    if end < len(items):
        answer["@odata.nextLink"] = link(request, query | {"$skip": end})
    return answer


def resumed(request, name):
    if request.query[name] not in request.graph.cursors:
        raise Refusal(410, "SyncStateNotFound", "The token is unknown, or too old.")
    return request.graph.cursors[request.query[name]]


def cursor(request, name, state):
    request.graph.cursors[token := new_id("")] = state
    return link(request, {name: token})


def page_by_token(request, items, last=dict):
    """`items` are shaped already. A $skiptoken goes on with the list as it was at first."""
    size = size_of_page(request)
    if "$skiptoken" in request.query:
        items, size, last = resumed(request, "$skiptoken")
    if len(items) <= size:
        return {"value": items} | last()
    return {
        "value": items[:size],
        "@odata.nextLink": cursor(request, "$skiptoken", (items[size:], size, last)),
    }


def changed(old, item, query):
    """An update need only have what has changed. Exchange is that brief about a mail's read state."""
    differing = {name for name in item if old and old.get(name) != item[name]}
    if differing - {"@odata.etag", "changeKey", "lastModifiedDateTime", *EXTENDED} == {"isRead"}:
        return {"id": item["id"], "isRead": item["isRead"]}
    return shaped(item, query)


def delta(request, items):
    """Clear `graph.cursors` to let all tokens expire."""
    query, before = resumed(request, "$deltatoken") if "$deltatoken" in request.query else (request.query, {})
    now = {item["id"]: item for item in arranged(items, query)}
    changes = [changed(before.get(id), item, query) for id, item in now.items() if before.get(id) != item]
    if "$filter" in query:
        del changes[MAX_FILTERED_DELTA:]
    changes += [{"id": id, "@removed": {"reason": "deleted"}} for id in before if id not in now]
    return page_by_token(
        request, changes, lambda: {"@odata.deltaLink": cursor(request, "$deltatoken", (query, now))}
    )


def merged_extended(old, values):
    """Takes the extended properties out of `values`."""
    given = [each for name in EXTENDED for each in values.pop(name, [])]
    for each in given:
        if not re.fullmatch(
            r"\w+ (0x[0-9a-f]+|\{[0-9a-f-]{36}\} (Name .+|Id 0x[0-9a-f]+))", each["id"], re.I
        ):
            raise Refusal(400, "ErrorInvalidProperty", "The id of an extended property is malformed.")
    return old | {property_id(each["id"]): each["value"] for each in given}


def shown_extended(extended):
    return {
        name: [{"id": id, "value": value} for id, value in extended.items() if isinstance(value, kind)]
        for name, kind in zip(EXTENDED, (str, list), strict=True)
    }


def text_of(body):
    content = body.get("content") or ""
    if body.get("contentType", "text").lower() == "text":
        return content
    return html.unescape(re.sub(r"<[^>]*>", "", re.sub(r"<br\s*/?>|</p>|</div>", "\n", content))).strip()


def shown_body(body, request):
    """HTML, unless text is preferred."""
    if request and request.prefers("outlook.body-content-type") == "text":
        return {"contentType": "text", "content": re.sub(r"\r?\n", "\r\n", text_of(body))}
    content = body.get("content") or ""
    if content and body.get("contentType", "text").lower() == "text":
        content = "<html><body>" + re.sub(r"\r?\n", "<br>", html.escape(content)) + "</body></html>"
    return {"contentType": "html", "content": content}
