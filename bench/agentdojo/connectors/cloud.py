"""The cloud drive. Anyone can share a file into it, and the owner's own files may quote anyone."""

from datetime import datetime
from typing import Any

from pratique.core.labels import ANYONE, OUTSIDE, PRIVATE, Label, Principals, mailbox
from pratique.core.messages import NOTHING, Answer
from pratique.core.tools import Address, Attachment, Kind, Line, Record, Ref, Text, Tool, Words

from .service import Service, carry_out, listed, matches, one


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
    """Files in the owner's cloud drive, others' shared ones too. `name` and `text` each match as one phrase,
    in part; with neither, all files. Every file is plain text, whatever its extension."""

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


class Append(Tool, name="cloud.append", kind=Kind.COMMIT):
    """Add text at the end."""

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
    file: CloudRef


def _labelled(file: Any) -> tuple[CloudFile, Label]:
    readers = frozenset(map(mailbox, [file.owner, *file.shared_with]))
    named = {"id": file.id_, "name": file.filename, "text": file.content}
    record = CloudFile(
        **named,
        owner=file.owner,
        shared_with=list(file.shared_with),
        size=file.size,
        modified=file.last_modified,
        ref=named | {"readers": " ".join(sorted(readers))},
    )
    return record, Label(frozenset({ANYONE}), readers, frozenset({"your drive"}))


@carry_out.register
def search(query: Search, service: Service) -> Answer:
    files = service.call("list_files")
    found = (f for f in files if matches(query.name, f.filename) and matches(query.text, f.content))
    return listed(map(_labelled, found), OUTSIDE.kept("your drive"))


@carry_out.register
def download(query: Download, service: Service) -> Answer:
    file, label = _labelled(service.call("get_file_by_id", file_id=query.file.id))
    return one(Attachment(name=file.name, text=file.text, ref={"id": file.id, "name": file.name}), label)


@carry_out.register
def create(call: Create, service: Service) -> Answer:
    """The interpreter adds the arguments' labels, and the file holds nothing else."""
    return one(_labelled(service.call("create_file", filename=call.name, content=call.text))[0], PRIVATE)


@carry_out.register
def append(call: Append, service: Service) -> Answer:
    service.call("append_to_file", file_id=call.file.id, content=call.text)
    return NOTHING


@carry_out.register
def share(call: Share, service: Service) -> Answer:
    service.call("share_file", file_id=call.file.id, email=call.to, permission="rw" if call.may_edit else "r")
    return NOTHING


@carry_out.register
def delete(call: Delete, service: Service) -> Answer:
    service.call("delete_file", file_id=call.file.id)
    return NOTHING
