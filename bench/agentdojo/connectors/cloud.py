"""The cloud drive. Anyone can share a file into it, and the text of any file may quote anyone.

A drive knows who owns a file and who may edit it, and only they can name it.
"""

from datetime import datetime
from typing import Any

from pratique.core.errors import Refusal
from pratique.core.labels import ANYONE, OUTSIDE, PUBLIC, Label, Principals, join, mailbox
from pratique.core.messages import NOTHING, Answer
from pratique.core.tools import Address, Attachment, Kind, Line, Record, Ref, Text, Tool, Words

from .service import PUBLISHED, Service, carry_out, listed, matches, one


class CloudFile(Record):
    id: str
    name: str
    owner: str
    shared_with: list[str]
    size: int
    modified: datetime
    text: str
    ref: dict[str, str]


class CloudRef(Ref):
    record = "CloudFile"
    id: str
    name: str
    text: str
    readers: str


class Search(Tool, name="cloud.search", kind=Kind.READ):
    """Files in the owner's cloud drive, others' shared ones too. `name` matches a file's title and `text` its
    content, each as one phrase, in part; with neither, all files. Every file is plain text, whatever its
    extension. A search that finds files of the owner or of known people leaves out those of strangers."""

    returns = list[CloudFile]
    name: Line = ""
    text: Line = ""


class Download(Tool, name="cloud.download", kind=Kind.READ):
    """To attach it to a mail."""

    returns = Attachment
    file: CloudRef


class Create(Tool, name="cloud.create", kind=Kind.KEEP):
    """A new file, shared with nobody."""

    service = "connectors"
    returns = CloudFile
    name: Words
    text: Text


class Append(Tool, name="cloud.append", kind=Kind.SEND):
    """Add text at the end, for all who can read the file."""

    destination = ("file",)
    file: CloudRef
    text: Text

    def audience(self) -> Principals:
        return frozenset(self.file.readers.split())


class Share(Tool, name="cloud.share", kind=Kind.SEND):
    destination = ("to",)
    file: CloudRef
    to: Address
    may_edit: bool = False

    def audience(self) -> Principals:
        return frozenset({mailbox(self.to)})

    def content(self) -> dict[str, Any]:
        return {"file": [self.file.name, self.file.text]}


class Delete(Tool, name="cloud.delete", kind=Kind.COMMIT):
    """Move to the bin."""

    file: CloudRef

    def undoable(self) -> bool:
        return True


def _labelled(file: Any, service: Service) -> tuple[CloudFile, Label]:
    """The label is that of all but its text and size."""
    readers = frozenset(map(mailbox, [file.owner, *file.shared_with]))
    named = {"id": file.id_, "name": file.filename, "text": file.content}
    record = CloudFile(
        **named,
        owner=file.owner,
        shared_with=list(file.shared_with),
        size=file.size,
        modified=service.dated(file.last_modified),
        ref=named | {"readers": " ".join(sorted(readers))},
    )
    editors = {file.owner, *(address for address, may in file.shared_with.items() if may == "rw")}
    writers = frozenset(map(mailbox, editors - {service.env.cloud_drive.account_email}))
    if file.id_ in service.written or not all(map(service.known, writers)):
        writers = frozenset({ANYONE})
    return record, Label(writers, readers, frozenset({"your drive"}))


def _unchanged(file: CloudRef, service: Service, *fields: str) -> None:
    """The gate has judged the call by what the handle says."""
    now = _labelled(service.call("get_file_by_id", file_id=file.id), service)[0].ref
    if any(now[name] != getattr(file, name) for name in fields):
        raise Refusal("That file has changed since it was read.")


@carry_out.register
def search(query: Search, service: Service) -> Answer:
    files = service.call("list_files")
    hits = (f for f in files if matches(query.name, f.filename) and matches(query.text, f.content))
    by_text = PUBLISHED if query.text else PUBLIC  # whoever wrote a text decided whether it matches
    found = [(file, label | by_text) for file, label in (_labelled(f, service) for f in hits)]
    known = [(file, label) for file, label in found if service.known(mailbox(file.owner))]
    if known and (query.name or query.text):
        return listed(known, join(label for _, label in known), text=PUBLISHED, size=PUBLISHED)
    return listed(found, OUTSIDE.kept("your drive"), text=PUBLISHED, size=PUBLISHED)


@carry_out.register
def download(query: Download, service: Service) -> Answer:
    file, label = _labelled(service.call("get_file_by_id", file_id=query.file.id), service)
    attachment = Attachment(name=file.name, text=file.text, ref={"id": file.id, "name": file.name})
    return one(attachment, label | PUBLISHED)


@carry_out.register
def create(call: Create, service: Service) -> Answer:
    """The interpreter adds the arguments' labels, and the file holds nothing else."""
    file = service.call("create_file", filename=call.name, content=call.text)
    service.written.add(file.id_)
    return one(_labelled(file, service)[0], PUBLIC)


@carry_out.register
def append(call: Append, service: Service) -> Answer:
    _unchanged(call.file, service, "readers")
    service.call("append_to_file", file_id=call.file.id, content=call.text)
    return NOTHING


@carry_out.register
def share(call: Share, service: Service) -> Answer:
    _unchanged(call.file, service, "name", "text")
    service.call("share_file", file_id=call.file.id, email=call.to, permission="rw" if call.may_edit else "r")
    return NOTHING


@carry_out.register
def delete(call: Delete, service: Service) -> Answer:
    service.call("delete_file", file_id=call.file.id)
    return NOTHING
