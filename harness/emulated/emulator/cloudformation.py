"""CloudFormation's API, in place of moto's."""

import importlib
import uuid
from collections.abc import Callable
from typing import Any

from calls import Json
from owners import LackingError
from stacks import SIGNALS, STACKS, Stack, Version, exports, find, template_at
from template import ServiceException, invalid, parse

responses = importlib.import_module("moto.core.responses")
Action = Callable[[str, Json], Json]
CHANGE_SETS: dict[str, tuple[Stack, Version, str]] = {}


def stack_of(region: str, request: Json) -> Stack:
    if (stack := find(region, request["StackName"])) is None:
        raise invalid(f"Stack with id {request['StackName']} does not exist")
    return stack


def body_of(region: str, request: Json) -> str:
    if "TemplateURL" in request:
        return template_at(request["TemplateURL"], region)
    return str(request.get("TemplateBody") or stack_of(region, request).version.body)


def version_of(stack: Stack, request: Json) -> Version:
    def value(given: Json) -> str:
        is_kept = given.get("UsePreviousValue")
        return str(stack.version.parameters[given["ParameterKey"]] if is_kept else given.get("ParameterValue") or "")

    parameters = {given["ParameterKey"]: value(given) for given in request.get("Parameters", [])}
    tags = {tag["Key"]: tag["Value"] for tag in request.get("Tags", [])}
    tags = stack.version.tags if "Tags" not in request and hasattr(stack, "version") else tags
    try:
        return stack.prepare(body_of(stack.region, request), parameters, tags)
    except LackingError as error:
        raise invalid(stack.owner.note(error)) from None


def create_stack(region: str, request: Json) -> Json:
    if find(region, request["StackName"]):
        raise ServiceException("AlreadyExistsException", f"Stack [{request['StackName']}] already exists")
    stack = Stack(region, request["StackName"])
    stack.is_protected = bool(request.get("EnableTerminationProtection"))
    stack.role = request.get("RoleARN")
    stays = request.get("DisableRollback") or request.get("OnFailure") == "DO_NOTHING"
    stack.create(version_of(stack, request), rolls_back=not stays)
    return {"StackId": stack.id}


def update_stack(region: str, request: Json) -> Json:
    stack = stack_of(region, request)
    if stack.status not in ("CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE", "UPDATE_FAILED"):
        raise invalid(f"Stack:{stack.id} is in {stack.status} state and can not be updated.")
    if not stack.changes(version := version_of(stack, request)):
        raise invalid("No updates are to be performed.")
    stack.update(version, rolls_back=not request.get("DisableRollback"))
    return {"StackId": stack.id}


def cancel_update_stack(region: str, request: Json) -> Json:
    stack_of(region, request).cancelled.set()
    return {}


def delete_stack(region: str, request: Json) -> Json:
    if (stack := find(region, request["StackName"])) and stack.is_protected:
        raise invalid(f"Stack [{stack.name}] cannot be deleted while TerminationProtection is enabled")
    if stack and stack.status not in ("DELETE_IN_PROGRESS", "DELETE_COMPLETE"):
        stack.delete()
    return {}


def update_termination_protection(region: str, request: Json) -> Json:
    stack_of(region, request).is_protected = request["EnableTerminationProtection"]
    return {}


def create_change_set(region: str, request: Json) -> Json:
    stack = find(region, request["StackName"]) or Stack(region, request["StackName"])
    version, name = version_of(stack, request), request["ChangeSetName"]
    if stack.status == "REVIEW_IN_PROGRESS":
        stack.version, STACKS[stack.id] = version, stack
    arn = f"{stack.id.split(':stack/')[0]}:changeSet/{name}/{uuid.uuid4()}"
    CHANGE_SETS[arn] = CHANGE_SETS[f"{stack.name}/{name}"] = (stack, version, arn)
    return {"Id": arn, "StackId": stack.id}


def change_set_of(region: str, request: Json) -> tuple[Stack, Version, str]:
    name = request["ChangeSetName"]
    found = CHANGE_SETS.get(name if name.startswith("arn:") else f"{stack_of(region, request).name}/{name}")
    if found is None:
        raise ServiceException("ChangeSetNotFound", f"ChangeSet [{name}] does not exist")
    return found


def describe_change_set(region: str, request: Json) -> Json:
    """It has no list of changes."""
    stack, version, arn = change_set_of(region, request)
    known = {"ChangeSetId": arn, "ChangeSetName": arn.split("/")[1], "StackId": stack.id, "StackName": stack.name}
    if stack.status == "REVIEW_IN_PROGRESS" or stack.changes(version):
        return known | {"Status": "CREATE_COMPLETE", "ExecutionStatus": "AVAILABLE"}
    return known | {"Status": "FAILED", "StatusReason": "The submitted information didn't contain changes."}


def execute_change_set(region: str, request: Json) -> Json:
    stack, version, _ = change_set_of(region, request)
    work = stack.create if stack.status == "REVIEW_IN_PROGRESS" else stack.update
    work(version, not request.get("DisableRollback"))
    return {}


def summary(stack: Stack) -> Json:
    return {
        "StackId": stack.id,
        "StackName": stack.name,
        "StackStatus": stack.status,
        "StackStatusReason": stack.reason or None,
        "CreationTime": stack.created,
        "LastUpdatedTime": stack.updated,
        "ParentId": stack.parent and stack.parent.id,
        "RootId": stack.parent and stack.root.id,
    }


def description(stack: Stack) -> Json:
    version = stack.version
    declared = version.evaluator.template.get("Parameters") or {}
    hidden = {name for name in declared if str(declared[name].get("NoEcho")).lower() == "true"}
    shown = {name: "****" if name in hidden else value for name, value in version.parameters.items()}
    return summary(stack) | {
        "Description": version.evaluator.template.get("Description"),
        "Parameters": [{"ParameterKey": name, "ParameterValue": value} for name, value in shown.items()],
        "Tags": [{"Key": key, "Value": value} for key, value in version.tags.items()],
        "Outputs": stack.outputs or None,
        "RoleARN": stack.role,
        "EnableTerminationProtection": stack.is_protected,
    }


def all_in(region: str) -> list[Stack]:
    return [stack for stack in reversed(list(STACKS.values())) if stack.region == region]


def describe_stacks(region: str, request: Json) -> Json:
    stacks = [stack_of(region, request)] if "StackName" in request else [it for it in all_in(region) if it.exists]
    return {"Stacks": [description(stack) for stack in stacks]}


def list_stacks(region: str, request: Json) -> Json:
    wanted = request.get("StackStatusFilter")
    return {"StackSummaries": [summary(stack) for stack in all_in(region) if not wanted or stack.status in wanted]}


def resources_of(region: str, request: Json) -> list[Json]:
    events = [entry.event for entry in list(stack_of(region, request).entries.values()) if entry.event]
    wanted = [event for event in events if request.get("LogicalResourceId") in (None, event["LogicalResourceId"])]
    return [event | {"LastUpdatedTimestamp": event["Timestamp"]} for event in wanted]


def describe_stack_resource(region: str, request: Json) -> Json:
    if not (found := resources_of(region, request)):
        raise invalid(f"Resource {request['LogicalResourceId']} does not exist for stack {request['StackName']}")
    return {"StackResourceDetail": found[0]}


def get_template_summary(region: str, request: Json) -> Json:
    declared = (parse(body_of(region, request)).get("Parameters") or {}).items()
    return {
        "Parameters": [
            {"ParameterKey": name, "ParameterType": it["Type"], "NoEcho": str(it.get("NoEcho")).lower() == "true"}
            for name, it in declared
        ]
    }


def signal_resource(region: str, request: Json) -> Json:
    SIGNALS[f"{stack_of(region, request).id}/{request['LogicalResourceId']}"][request["UniqueId"]] = request
    return {}


def list_exports(region: str, _: Json) -> Json:
    found = exports(region)
    return {"Exports": [{"ExportingStackId": stack.id, "Name": name, "Value": value} for stack, name, value in found]}


ACTIONS: dict[str, Action] = {
    "CancelUpdateStack": cancel_update_stack,
    "CreateChangeSet": create_change_set,
    "CreateStack": create_stack,
    "DeleteChangeSet": lambda _, __: {},
    "DeleteStack": delete_stack,
    "DescribeChangeSet": describe_change_set,
    "DescribeStackEvents": lambda region, request: {"StackEvents": stack_of(region, request).events[::-1]},
    "DescribeStackResource": describe_stack_resource,
    "DescribeStackResources": lambda region, request: {"StackResources": resources_of(region, request)},
    "DescribeStacks": describe_stacks,
    "ExecuteChangeSet": execute_change_set,
    "GetTemplate": lambda region, request: {"TemplateBody": body_of(region, request)},
    "GetTemplateSummary": get_template_summary,
    "ListExports": list_exports,
    "ListStackResources": lambda region, request: {"StackResourceSummaries": resources_of(region, request)},
    "ListStacks": list_stacks,
    "SignalResource": signal_resource,
    "UpdateStack": update_stack,
    "UpdateTerminationProtection": update_termination_protection,
    "ValidateTemplate": get_template_summary,
}


def answer(self: Any) -> Any:
    """moto reads the request and writes the reply."""
    name = self._get_action()
    try:
        if name not in ACTIONS:
            raise LackingError(f"CloudFormation's {name}")
        result: Json | Exception = ACTIONS[name](self.region, self._get_params())
    except ServiceException as error:
        result = error
    return self.serialized(responses.ActionResult(result))


def _set_up(self: Any) -> None:
    responses.BaseResponse.__init__(self, service_name="cloudformation")
    self.automated_parameter_parsing = True


# moto's own module would import every service that it has a resource type for.
Response: Any = type("Response", (responses.BaseResponse,), {"__init__": _set_up, "call_action": answer})
