"""How a resource is made, updated and removed by calls to moto's API."""

import importlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from calls import ACCOUNT, Json, RefusedError, call, partition
from owners import LackingError
from template import schema

search = importlib.import_module("jmespath").search


@dataclass
class Resource:
    type: str
    logical_id: str
    region: str
    properties: Json
    # The stack's and its own.
    tags: list[Json]
    id: str = ""
    # The properties and the reply to its creation, for `Fn::GetAtt`.
    facts: Json = field(default_factory=dict)

    def call(self, action: str, **more: Any) -> Json:
        """The call gets whichever of the properties it takes."""
        return call(self.region, action, self.properties | {"Tags": self.tags or None} | more)

    def arn(self, service: str, rest: str) -> str:
        return f"arn:{partition(self.region)}:{service}:{self.region}:{ACCOUNT}:{rest}"


Action = Callable[[Resource], Any]


@dataclass(frozen=True)
class Maker:
    # A call such as `ec2:CreateVpc`, or a function.
    create: str | Action
    # The call gets the id as `key`.
    delete: str | Action | None
    key: str = "Id"
    # Where the id is in the facts, as JMESPath.
    id: str = ""
    # The property that holds its name, which is made up if it is absent.
    name: str = ""
    # The API's word for a property, where that is another.
    rename: dict[str, str] = field(default_factory=dict)
    # After its creation, and for an update in place.
    configure: Action | None = None
    # Whether `create` also updates it.
    overwrites: bool = False
    attributes: Callable[[Resource], Json] = lambda _: {}

    def make(self, it: Resource, generated_name: str) -> None:
        if self.name and not it.facts.get(self.name):
            it.facts[self.name] = it.properties.get(self.name) or generated_name
        reply = self._run(self.create, it) or {}
        # A reply such as `{"Vpc": {...}}` has the attributes one level down.
        inner = {key: item for part in reply.values() if isinstance(part, dict) for key, item in part.items()}
        it.facts = self._arguments(it) | inner | reply
        it.id = search(self.id or self.name or self.key, it.facts) or generated_name
        self._finish(it)

    def update(self, it: Resource, changed: set[str]) -> None:
        if self.overwrites:
            self._run(self.create, it)
        elif not self.configure and changed != {"Tags"}:
            raise LackingError(f"an update of {', '.join(sorted(changed))} of {it.type} in place")
        it.facts |= it.properties
        self._finish(it)

    def remove(self, it: Resource) -> None:
        try:
            self._run(self.delete, it)
        except RefusedError as error:
            code = error.response["Error"]["Code"]
            if not any(words in code for words in ("NotFound", "NoSuch", "NonExistent", "DoesNotExist")):
                raise

    def _finish(self, it: Resource) -> None:
        if (
            re.fullmatch(".+Id", self.key)
            and it.type.startswith("AWS::EC2::")
            and "Tags" in schema(it.type)["properties"]
        ):
            it.call("ec2:CreateTags", Resources=[it.id])
        self._run(self.configure, it)
        it.facts |= self.attributes(it)

    def _arguments(self, it: Resource) -> Json:
        arguments = it.properties | ({self.name: it.facts[self.name]} if self.name else {})
        arguments |= {theirs: arguments[ours] for ours, theirs in self.rename.items() if ours in arguments}
        return arguments | ({self.key: it.id} if it.id else {})

    def _run(self, action: str | Action | None, it: Resource) -> Any:
        written, it.properties = it.properties, self._arguments(it)
        try:
            return it.call(action) if isinstance(action, str) else action and action(it)
        finally:
            it.properties = written
