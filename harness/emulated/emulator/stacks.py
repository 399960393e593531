"""Creates, updates and deletes stacks in the background, as CloudFormation does. moto's own stacks cannot wait."""

import graphlib
import re
import secrets
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote, urlparse

from calls import (
    ACCOUNT,
    ENDPOINT,
    LOCK,
    Json,
    RefusedError,
    backend,
    call,
    partition,
    text,
)
from maker import Resource
from owners import OWNERS, LackingError
from resources import MAKERS
from template import (
    Evaluator,
    ServiceException,
    fill_in_parameters,
    invalid,
    parse,
    schema,
)

STACK = "AWS::CloudFormation::Stack"
HANDLE = "AWS::CloudFormation::WaitConditionHandle"
WAIT = "AWS::CloudFormation::WaitCondition"
OWN_TYPES = (STACK, HANDLE, WAIT, "AWS::CDK::Metadata")
CLUSTER_TAG = "parallelcluster:cluster-name"

STACKS: dict[str, "Stack"] = {}
# By a wait handle's URL, or by a stack's id and a resource, and then by the sender's id.
SIGNALS: defaultdict[str, dict[str, Json]] = defaultdict(dict)
# Called after each change of a resource.
WATCHERS: list[Callable[[], None]] = []


class FailedError(Exception):
    """Its text is the reason of an event."""


@dataclass
class Entry:
    resource: Resource
    definition: Json
    needs: set[str]
    metadata: Json
    is_placeholder: bool
    event: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Version:
    """What a stack is asked to be."""

    body: str
    parameters: dict[str, str]
    tags: dict[str, str]
    evaluator: Evaluator
    definitions: Json
    needs: dict[str, set[str]]


def now() -> datetime:
    return datetime.now(UTC)


def find(region: str, name_or_id: str) -> "Stack | None":
    live = (each for each in list(STACKS.values()) if (each.region, each.name) == (region, name_or_id) and each.exists)
    return STACKS.get(name_or_id) or next(live, None)


def template_at(url: str, region: str) -> str:
    parts = urlparse(url)
    in_host = re.match(r"(.+)\.s3[.-]", parts.netloc)
    bucket, _, key = unquote(f"{in_host[1]}{parts.path}" if in_host else parts.path[1:]).partition("/")
    with LOCK:
        s3 = backend("s3", partition(region))
        if bucket not in s3.buckets:
            raise LackingError(f"the bucket of {url.split('?')[0]}")
        if (stored := s3.get_object(bucket, key)) is None:
            raise invalid("S3 error: The specified key does not exist.")
        return str(stored.value.decode())


class Stack:
    def __init__(self, region: str, name: str, parent: "Stack | None" = None) -> None:
        self.id = f"arn:{partition(region)}:cloudformation:{region}:{ACCOUNT}:stack/{name}/{uuid.uuid4()}"
        self.region, self.name, self.parent = region, name, parent
        self.root: Stack = parent.root if parent else self
        self.owner = OWNERS[self.root.name]
        self.status, self.reason, self.created = "REVIEW_IN_PROGRESS", "", now()
        self.updated: datetime | None = None
        self.version: Version
        self.entries: dict[str, Entry] = {}
        self.outputs: list[Json] = []
        self.imports: set[str] = set()
        self.events: list[Json] = []
        self.is_protected = False
        self.role: str | None = None
        self.cancelled = threading.Event()
        self._busy = threading.Lock()

    @property
    def exists(self) -> bool:
        return self.status != "DELETE_COMPLETE"

    def prepare(self, body: str, given: dict[str, str], tags: dict[str, str]) -> Version:
        """Refuses what CloudFormation would refuse at once, and what the emulator would not really make."""
        template = parse(body)
        # A cluster's stack has much that its nodes do not need.
        self.owner.placeholders += ["*"] if CLUSTER_TAG in tags and not self.owner.placeholders else []
        transforms = template.get("Transform", [])
        transforms = transforms if isinstance(transforms, list) else [transforms]
        absent = {name if isinstance(name, str) else name["Name"] for name in transforms}
        parameters = fill_in_parameters(template, given)
        if any(name.startswith("Fn::") for name in template["Resources"]):
            raise LackingError("Fn::ForEach and Fn::Transform")
        evaluator = Evaluator(template, self.id, parameters, self._attribute, self._import)
        definitions = evaluator.wanted("Resources")
        types = {body.get("Type", "") for body in definitions.values()}
        unknown = sorted(kind for kind in types if re.match("AWS::(?!Serverless|CDK)", kind) and not schema(kind))
        if unknown and not absent:
            raise invalid(f"Template format error: Unrecognized resource types: [{', '.join(unknown)}]")
        absent |= types - MAKERS.keys() - set(OWN_TYPES)
        if refused := sorted(name for name in absent if not self.owner.accepts(name)):
            raise LackingError(f"{', '.join(refused)}: to go on without, list them under the stack's `placeholders`")
        evaluator.check_rules()

        def needs_of(body: Json) -> set[str]:
            written = body.get("DependsOn", [])
            after: set[str] = {written} if isinstance(written, str) else set(written)
            left_out: set[str] = template["Resources"].keys() - definitions.keys()
            return set(evaluator.references([body.get("Properties"), body.get("Metadata")])) | (after - left_out)

        needs = {name: needs_of(body) for name, body in definitions.items()}
        for section, used in (
            ("Resources", set().union(*needs.values())),
            (
                "Outputs",
                set(evaluator.references(list(evaluator.wanted("Outputs").values()))),
            ),
        ):
            if unresolved := ", ".join(sorted(used - definitions.keys())):
                reason = f"Unresolved resource dependencies [{unresolved}] in the {section} block of the template"
                raise invalid(f"Template format error: {reason}")
        try:
            graphlib.TopologicalSorter(needs).prepare()
        except graphlib.CycleError as cycle:
            raise invalid(f"Circular dependency between resources: [{', '.join(cycle.args[1][1:])}]") from None
        return Version(body, parameters, tags, evaluator, definitions, needs)

    def begin(self, verb: str, work: Callable[[], None]) -> threading.Thread:
        """The work waits for the end of what it interrupts."""
        if verb == "DELETE":
            self.cancelled.set()
        self.updated = now() if verb == "UPDATE" else self.updated
        self._enter(f"{verb}_IN_PROGRESS", "User Initiated")
        STACKS[self.id] = self

        def run() -> None:
            with self._busy:
                self.cancelled = (
                    threading.Event() if verb == "DELETE" or self.status[:6] != "DELETE" else self.cancelled
                )
                try:
                    work()
                except Exception as error:
                    self._enter(f"{verb}_FAILED", self.owner.note(error))

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    def create(self, version: Version, rolls_back: bool) -> threading.Thread:
        def work() -> None:
            if (reason := self._apply(version, [])) is None:
                self._enter("CREATE_COMPLETE")
            elif not rolls_back:
                self._enter("CREATE_FAILED", reason)
            elif self.status == "CREATE_IN_PROGRESS":
                self._enter("ROLLBACK_IN_PROGRESS", f"{reason} Rollback requested by user.")
                self._enter("ROLLBACK_FAILED" if self._remove(list(self.entries.values())) else "ROLLBACK_COMPLETE")

        self.version = version
        return self.begin("CREATE", work)

    def update(self, version: Version, rolls_back: bool) -> threading.Thread:
        def work() -> None:
            replaced: list[Entry] = []
            stage = "UPDATE_COMPLETE"
            if (reason := self._apply(version, replaced)) is not None:
                if not rolls_back:
                    return self._enter("UPDATE_FAILED", reason)
                self._enter("UPDATE_ROLLBACK_IN_PROGRESS", reason)
                for position, old in enumerate(replaced):
                    name = old.resource.logical_id
                    replaced[position], self.entries[name] = self.entries[name], old
                self.version, self.cancelled, stage = before, threading.Event(), "UPDATE_ROLLBACK_COMPLETE"
                if (reason := self._apply(before, replaced)) is not None:
                    return self._enter("UPDATE_ROLLBACK_FAILED", reason)
            self._enter(f"{stage}_CLEANUP_IN_PROGRESS")
            dropped = [entry for name, entry in self.entries.items() if name not in self.version.definitions]
            self._remove(replaced, "UpdateReplacePolicy")
            self._remove(dropped)
            self._enter(stage)

        before, self.version = self.version, version
        return self.begin("UPDATE", work)

    def delete(self) -> threading.Thread:
        def work() -> None:
            users = [(name, other) for other in list(STACKS.values()) for name in other.imports if other.exists]
            for name, other in users:
                if other.region == self.region and name in (output.get("ExportName") for output in self.outputs):
                    reason = f"Export {name} cannot be deleted as it is in use by {other.name}"
                    return self._enter("DELETE_FAILED", reason)
            left = self._remove(list(self.entries.values()))
            reason = f"The following resource(s) failed to delete: [{', '.join(left)}]. " if left else ""
            self._enter("DELETE_FAILED" if left else "DELETE_COMPLETE", reason)

        return self.begin("DELETE", work)

    def changes(self, version: Version) -> bool:
        def resolved(it: Version) -> Json:
            try:
                return {name: it.evaluator.value(body) for name, body in it.definitions.items()}
            except KeyError:
                return it.definitions

        outputs = [it.evaluator.template.get("Outputs") for it in (version, self.version)]
        same = (version.tags, version.parameters, outputs[0]) == (
            self.version.tags,
            self.version.parameters,
            outputs[1],
        )
        return not same or resolved(version) != resolved(self.version)

    def _apply(self, version: Version, replaced: list[Entry]) -> str | None:
        """Gives the reason if it fails."""
        done = {name: threading.Event() for name in version.definitions}
        failed: list[str] = []

        def one(name: str) -> None:
            for need in version.needs[name]:
                done[need].wait()
            try:
                if not self.cancelled.is_set() and not self._converge(name, version, replaced):
                    failed.append(name)
                    self.cancelled.set()
            finally:
                done[name].set()

        with ThreadPoolExecutor(max(len(done), 1)) as threads:
            list(threads.map(one, done))
        if self.cancelled.is_set():
            verb = "update" if self.updated else "create"
            return f"The following resource(s) failed to {verb}: [{', '.join(failed)}]. "
        try:
            outputs = version.evaluator.wanted("Outputs").items()
            self.outputs = [self._output(name, version.evaluator.value(body)) for name, body in outputs]
        except Exception as error:
            return self._explain(error)
        return None

    def _output(self, name: str, body: Json) -> Json:
        export = body.get("Export", {}).get("Name")
        holder = next((stack for stack, taken, _ in exports(self.region) if taken == export), self)
        if holder is not self:
            raise FailedError(f"Export with name {export} is already exported by stack {holder.name}.")
        value = text(body["Value"])
        return {"OutputKey": name, "OutputValue": value, "Description": body.get("Description"), "ExportName": export}

    def _converge(self, name: str, version: Version, replaced: list[Entry]) -> bool:
        definition, old = version.definitions[name], self.entries.get(name)
        kind, verb = definition["Type"], "UPDATE" if old else "CREATE"
        is_placeholder = kind not in MAKERS and kind not in OWN_TYPES
        entry = Entry(Resource(kind, name, self.region, {}, []), definition, version.needs[name], {}, is_placeholder)
        try:
            it, entry.metadata = entry.resource, version.evaluator.value(definition.get("Metadata", {}))
            it.properties = version.evaluator.value(definition.get("Properties") or {})
            it.tags = self._tags(name, version.tags, it.properties.get("Tags", []))
            before = old.resource.properties if old else {}
            changed = {key for key in before | it.properties if before.get(key) != it.properties.get(key)}
            fixed = {path.split("/", 2)[2] for path in schema(kind).get("createOnlyProperties", [])}
            if old and old.resource.id and old.resource.type == kind and not changed & fixed:
                entry = replace(
                    entry, resource=replace(it, id=old.resource.id, facts=old.resource.facts), event=old.event
                )
                if changed or kind == STACK:
                    self._report(entry, "UPDATE_IN_PROGRESS")
                    self._check(it)
                    self._update(entry, changed)
                    self._report(entry, "UPDATE_COMPLETE")
                self.entries[name] = entry
            else:
                replaced.extend([old] if old else [])
                self.entries[name] = entry
                self._report(entry, f"{verb}_IN_PROGRESS")
                self._check(it)
                self._make(entry)
                self._report(entry, f"{verb}_COMPLETE")
        except Exception as error:
            self._report(entry, f"{verb}_FAILED", self._explain(error))
            return False
        finally:
            for watcher in WATCHERS:
                watcher()
        return True

    def _tags(self, name: str, inherited: dict[str, str], own: list[Json] | Json) -> list[Json]:
        own = {tag["Key"]: tag.get("Value", "") for tag in own} if isinstance(own, list) else own
        marks = {"stack-name": self.name, "stack-id": self.id, "logical-id": name}
        every = inherited | own | {f"aws:cloudformation:{key}": value for key, value in marks.items()}
        return [{"Key": key, "Value": text(value)} for key, value in every.items()]

    def _check(self, it: Resource) -> None:
        rules = schema(it.type) if it.type in MAKERS else {}
        breaches = [
            f"#: required key [{key}] not found" for key in rules.get("required", []) if key not in it.properties
        ]
        extra = it.properties.keys() - rules["properties"].keys() if rules else set()
        breaches += [f"#: extraneous key [{key}] is not permitted" for key in sorted(extra)]
        if breaches:
            reason = f"Properties validation failed for resource {it.logical_id} with message: {', '.join(breaches)}"
            raise FailedError(reason)

    def _make(self, entry: Entry) -> None:
        it = entry.resource
        name = f"{self.name[:24]}-{it.logical_id[:24]}-{secrets.token_hex(6)}"
        if it.type == STACK:
            child = Stack(self.region, name, self)
            version = self._nested_version(child, it)
            it.id = child.id
            self._follow(child, child.create(version, rolls_back=False), "CREATE_COMPLETE", "created")
        elif it.type in MAKERS:
            MAKERS[it.type].make(it, name.lower() if it.type.split("::")[1] in ("ECR", "S3") else name)
        else:
            it.id = f"{ENDPOINT}/_emulator/signals/{uuid.uuid4()}" if it.type == HANDLE else name
        for watcher in WATCHERS:
            watcher()
        if not entry.is_placeholder:
            self._await_signals(entry)

    def _update(self, entry: Entry, changed: set[str]) -> None:
        it = entry.resource
        if it.type == STACK:
            child = STACKS[it.id]
            self._follow(child, child.update(self._nested_version(child, it), False), "UPDATE_COMPLETE", "updated")
        elif it.type in MAKERS:
            try:
                MAKERS[it.type].update(it, changed)
            except LackingError:
                if not self.owner.accepts(it.type):
                    raise

    def _nested_version(self, child: "Stack", it: Resource) -> Version:
        given = {key: text(value) for key, value in it.properties.get("Parameters", {}).items()}
        return child.prepare(template_at(it.properties["TemplateURL"], self.region), given, self.version.tags)

    def _follow(self, child: "Stack", work: threading.Thread, goal: str, verb: str) -> None:
        while work.is_alive():
            work.join(0.05)
            if self.cancelled.is_set():
                child.cancelled.set()
        if child.status != goal:
            raise FailedError(f"Embedded stack {child.id} was not successfully {verb}: {child.reason}")

    def _await_signals(self, entry: Entry) -> None:
        it = entry.resource
        if policy := self.version.evaluator.value(entry.definition.get("CreationPolicy", {})).get("ResourceSignal"):
            parts = re.findall(r"(\d+)([HMS])", policy.get("Timeout", "PT5M"))
            seconds = sum(int(number) * {"H": 3600, "M": 60, "S": 1}[unit] for number, unit in parts)
            signals, count = SIGNALS[f"{self.id}/{it.logical_id}"], int(policy.get("Count", 1))
            refused = "Received FAILURE signal with UniqueId {UniqueId}"
            late = f"Failed to receive {count} resource signal(s) within the specified duration"
        elif it.type == WAIT and "Handle" in it.properties:
            signals, count = SIGNALS[it.properties["Handle"]], int(it.properties.get("Count", 1))
            seconds = int(it.properties["Timeout"])
            refused = "WaitCondition received failed message: '{Reason}' for uniqueId: {UniqueId}"
            late = f"WaitCondition timed out. Received {{}} conditions when expecting {count}"
        else:
            return
        end = time.monotonic() + seconds
        while True:
            received = list(signals.values())
            # What was to signal may have met something that is not here.
            reasons = list(self.owner.incidents)
            reasons += [refused.format_map(defaultdict(str, each)) for each in received if each["Status"] != "SUCCESS"]
            if reasons:
                raise FailedError(reasons[0])
            if len(received) >= count:
                it.facts["Data"] = text({each["UniqueId"]: each.get("Data") for each in received})
                return
            if time.monotonic() > end:
                raise FailedError(late.format(len(received)))
            if self.cancelled.wait(0.05):
                raise FailedError("Resource creation cancelled")

    def _remove(self, entries: list[Entry], policy: str = "DeletionPolicy") -> list[str]:
        """Gives the names of those that stay, other than those that wait for them."""
        by_name = {entry.resource.logical_id: entry for entry in entries}
        order = graphlib.TopologicalSorter({name: entry.needs & by_name.keys() for name, entry in by_name.items()})
        left: list[str] = []
        blocked: set[str] = set()
        for name in reversed(list(order.static_order())):
            entry = by_name[name]
            if name not in blocked and not self._remove_one(entry, policy):
                left.append(name)
            if name in blocked or name in left:
                blocked |= entry.needs
            elif self.entries.get(name) is entry:
                del self.entries[name]
        for watcher in WATCHERS:
            watcher()
        return left

    def _remove_one(self, entry: Entry, policy: str) -> bool:
        it = entry.resource
        try:
            if it.id and self.version.evaluator.value(entry.definition.get(policy, "")).startswith("Retain"):
                self._report(entry, "DELETE_SKIPPED")
                return True
            self._report(entry, "DELETE_IN_PROGRESS")
            if it.type == STACK and it.id in STACKS:
                self._follow(STACKS[it.id], STACKS[it.id].delete(), "DELETE_COMPLETE", "deleted")
            elif it.type in MAKERS and it.id:
                MAKERS[it.type].remove(it)
            elif entry.is_placeholder and CLUSTER_TAG in self.version.tags:
                clean_up_after_cluster(it)
        except Exception as error:
            self._report(entry, "DELETE_FAILED", self._explain(error))
            return False
        self._report(entry, "DELETE_COMPLETE")
        return True

    def _attribute(self, name: str, attribute: str | None) -> Any:
        entry = self.entries[name]
        it = entry.resource
        if attribute is None:
            return it.id
        if it.type == STACK:
            outputs = {f"Outputs.{each['OutputKey']}": each["OutputValue"] for each in STACKS[it.id].outputs}
            if attribute not in outputs:
                raise FailedError(f"Output '{attribute.removeprefix('Outputs.')}' not found in stack '{it.id}'")
            return outputs[attribute]
        if entry.is_placeholder:
            is_arn = attribute.endswith("Arn")
            return it.arn(it.type.split("::")[1].lower(), f"placeholder/{it.id}") if is_arn else f"{it.id}-{attribute}"
        rules = schema(it.type)
        if attribute.split(".")[0] not in rules.get("properties", {}):
            raise FailedError(f"Requested attribute {attribute} does not exist in schema for {it.type}")
        if it.facts.get(attribute) is not None:
            return it.facts[attribute]
        if rules.get("primaryIdentifier") == [f"/properties/{attribute}"]:
            return it.id
        raise LackingError(f"the attribute {attribute} of {it.type}")

    def _import(self, name: str) -> str:
        found = next((value for _, export, value in exports(self.region) if export == name), None)
        if found is None:
            raise FailedError(f"No export named {name} found.")
        self.imports.add(name)
        return found

    def _explain(self, error: Exception) -> str:
        if isinstance(error, RefusedError):
            refusal = error.response["Error"]
            return f"{refusal['Message']} (Error Code: {refusal['Code']})"
        if isinstance(error, ServiceException):
            return str(error.message)
        return str(error) if isinstance(error, FailedError) else self.owner.note(error)

    def _enter(self, status: str, reason: str = "") -> None:
        # A creation that a deletion has interrupted has no more to say.
        if self.status != "DELETE_IN_PROGRESS" or status.startswith("DELETE"):
            self._add_event(Resource(STACK, self.name, self.region, {}, [], self.id), status, reason)
            self.status, self.reason = status, reason

    def _report(self, entry: Entry, status: str, reason: str = "") -> None:
        entry.event = self._add_event(entry.resource, status, reason)

    def _add_event(self, it: Resource, status: str, reason: str) -> Json:
        event = {
            "StackId": self.id,
            "StackName": self.name,
            "EventId": str(uuid.uuid4()),
            "LogicalResourceId": it.logical_id,
            "PhysicalResourceId": it.id,
            "ResourceType": it.type,
            "ResourceStatus": status,
            "ResourceStatusReason": reason or None,
            "Timestamp": now(),
        }
        self.events.append(event)
        return event


def exports(region: str) -> list[tuple[Stack, str, str]]:
    live = [stack for stack in list(STACKS.values()) if stack.region == region and stack.exists]
    return [(stack, it["ExportName"], it["OutputValue"]) for stack in live for it in stack.outputs if it["ExportName"]]


def clean_up_after_cluster(it: Resource) -> None:
    """Does what ParallelCluster's Lambda function does when one of its custom resources is deleted."""
    if it.properties.get("Action") == "TERMINATE_EC2_INSTANCES":
        tags = {CLUSTER_TAG: it.properties["StackName"], "parallelcluster:node-type": "Compute"}
        filters = [{"Name": f"tag:{key}", "Values": [value]} for key, value in tags.items()]
        for found in call(it.region, "ec2:DescribeInstances", {"Filters": filters})["Reservations"]:
            running = [each["InstanceId"] for each in found["Instances"] if each["State"]["Name"] != "terminated"]
            if running:
                call(it.region, "ec2:TerminateInstances", {"InstanceIds": running})
    elif it.properties.get("Action") == "DELETE_DNS_RECORDS":
        zone = {"HostedZoneId": it.properties["ClusterHostedZone"]}
        records = call(it.region, "route53:ListResourceRecordSets", zone)["ResourceRecordSets"]
        if changes := [{"Action": "DELETE", "ResourceRecordSet": each} for each in records if each["Type"] == "A"]:
            call(it.region, "route53:ChangeResourceRecordSets", zone | {"ChangeBatch": {"Changes": changes}})
