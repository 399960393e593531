"""Reads a template, and evaluates its parameters, conditions and functions."""

import base64
import functools
import importlib
import importlib.util
import ipaddress
import itertools
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from calls import ACCOUNT, LOCK, Json, backend, partition, text
from owners import LackingError

# It reads more of Java's patterns than `re` does.
regex = importlib.import_module("regex")
yaml = importlib.import_module("yaml")
ServiceException: Any = importlib.import_module("moto.core.exceptions").ServiceException
SUBSTITUTION = re.compile(r"\$\{([^!}][^}]*)\}")


def invalid(message: str) -> Exception:
    error: Exception = ServiceException("ValidationError", message)
    return error


def _short_form(loader: Any, name: str, node: Any) -> Json:
    if isinstance(node, yaml.ScalarNode):
        value = loader.construct_scalar(node)
    else:
        build = loader.construct_sequence if isinstance(node, yaml.SequenceNode) else loader.construct_mapping
        value = build(node, deep=True)
    return {name if name in ("Ref", "Condition") else f"Fn::{name}": value}


_Loader: Any = type("Loader", (yaml.CSafeLoader,), {})
_Loader.add_multi_constructor("!", _short_form)
# A date, an account id with a leading zero and a version such as 15.10 stay as they were typed.
for _kind in ("timestamp", "float", "int"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", lambda _, node: _number_or_text(node.value))


def _number_or_text(typed: str) -> int | str:
    return int(typed) if re.fullmatch(r"-?(0|[1-9]\d*)", typed) else typed


def parse(body: str) -> Json:
    try:
        template = json.loads(body) if body.lstrip().startswith("{") and _is_json(body) else yaml.load(body, _Loader)
    except yaml.YAMLError as error:
        raise invalid(f"Template format error: YAML not well-formed. {error}") from None
    if not isinstance(template, dict) or not template.get("Resources"):
        raise invalid("Template format error: At least one Resources member must be defined.")
    return template


def _is_json(body: str) -> bool:
    try:
        json.loads(body)
    except ValueError:
        return False
    return True


@functools.cache
def _schemas() -> tuple[Path, Json]:
    package = importlib.util.find_spec("cfnlint")
    folder = Path(package.origin or "" if package else "").parent / "data/schemas"
    return folder / "resources", json.loads((folder / "providers/us-east-1.json").read_text())


@functools.cache
def schema(resource_type: str) -> Json:
    """AWS's own description of a type, from cfn-lint. It is empty for one that AWS does not have."""
    folder, files = _schemas()
    return dict(json.loads((folder / f"{files[resource_type]}.json").read_text())) if resource_type in files else {}


def fill_in_parameters(template: Json, given: dict[str, str]) -> dict[str, str]:
    declared: Json = template.get("Parameters") or {}
    if unknown := [name for name in given if name not in declared]:
        raise invalid(f"Parameters: [{', '.join(unknown)}] do not exist in the template")
    if missing := [name for name, rules in declared.items() if name not in given and rules.get("Default") is None]:
        raise invalid(f"Parameters: [{', '.join(missing)}] must have values")
    values = {name: given[name] if name in given else text(rules["Default"]) for name, rules in declared.items()}
    for name, rules in declared.items():
        for item in values[name].split(",") if "List" in rules["Type"] else [values[name]]:
            if breach := _breach(item.strip() if "List" in rules["Type"] else item, rules):
                reason = rules.get("ConstraintDescription")
                breach = f"failed to satisfy constraint: {reason}" if reason else breach
                raise invalid(f"Parameter '{name}' {breach}")
    return values


def _breach(value: str, rules: Json) -> str | None:
    is_number = "Number" in rules["Type"]
    if is_number and not re.fullmatch(r"[-+]?\d*\.?\d+([eE][-+]?\d+)?", value):
        return "must be a number."
    checks: dict[str, tuple[Callable[[Any], object], str]] = {
        "AllowedValues": (lambda allowed: value in map(text, allowed), "must be one of AllowedValues"),
        "AllowedPattern": (lambda pattern: regex.fullmatch(pattern, value), "must match pattern {}"),
        "MinLength": (lambda least: len(value) >= int(least), "must contain at least {} characters"),
        "MaxLength": (lambda most: len(value) <= int(most), "must contain at most {} characters"),
        "MinValue": (lambda least: not is_number or float(value) >= float(least), "must be a number not less than {}"),
        "MaxValue": (lambda most: not is_number or float(value) <= float(most), "must be a number not greater than {}"),
    }
    broken = (
        words.format(rules[rule]) for rule, (holds, words) in checks.items() if rule in rules and not holds(rules[rule])
    )
    return next(broken, None)


def ssm_value(region: str, name: str) -> str:
    with LOCK:
        found = backend("ssm", region).get_parameter(name)
    if found is None:
        raise invalid(f"Unable to fetch parameters [{name}] from parameter store for this account.")
    return str(found.value).removeprefix("kms:alias/aws/ssm:")


class Evaluator:
    """`resource` gives a resource's id, or an attribute of it. `export` gives another stack's export."""

    def __init__(
        self,
        template: Json,
        stack_id: str,
        parameters: dict[str, str],
        resource: Callable[[str, str | None], Any],
        export: Callable[[str], str],
    ) -> None:
        self.template, self.resource, self.export = template, resource, export
        self.region = stack_id.split(":")[3]
        self.names: Json = {
            "AWS::AccountId": ACCOUNT,
            "AWS::NotificationARNs": [],
            "AWS::NoValue": None,
            "AWS::Partition": partition(self.region),
            "AWS::Region": self.region,
            "AWS::StackId": stack_id,
            "AWS::StackName": stack_id.split("/")[1],
            "AWS::URLSuffix": "amazonaws.com.cn" if self.region.startswith("cn-") else "amazonaws.com",
        }
        for name, value in parameters.items():
            kind = template["Parameters"][name]["Type"]
            value = ssm_value(self.region, value) if kind.startswith("AWS::SSM::Parameter::Value") else value
            self.names[name] = [item.strip() for item in value.split(",")] if "List" in kind else value

    def condition(self, name: str) -> bool:
        if name not in self.template.get("Conditions", {}):
            raise invalid(f"Template format error: Unresolved dependencies [{name}]. Cannot reference the condition")
        return text(self.value(self.template["Conditions"][name])) == "true"

    def wanted(self, section: str) -> Json:
        """The entries of a section whose conditions hold."""
        entries = (self.template.get(section) or {}).items()
        return {name: body for name, body in entries if "Condition" not in body or self.condition(body["Condition"])}

    def check_rules(self) -> None:
        for name, rule in (self.template.get("Rules") or {}).items():
            for assertion in rule["Assertions"] if self.value(rule.get("RuleCondition", True)) else []:
                if not self.value(assertion["Assert"]):
                    raise invalid(f"Assertion failed in rule {name}: {assertion.get('AssertDescription', '')}")

    def references(self, node: Any) -> Iterator[str]:
        """The names in it that can only be resources."""
        match node:
            case {"Fn::If": [condition, yes, no]}:
                yield from self.references(yes if self.condition(condition) else no)
            case {"Ref": str(name)} | {"Fn::GetAtt": str(name) | [str(name), *_]}:
                yield from [name.split(".")[0]] if name not in self.names else []
            case {"Fn::Sub": str(body)}:
                yield from self.references([{"Ref": name.strip()} for name in SUBSTITUTION.findall(body)])
            case {"Fn::Sub": [body, own]}:
                yield from (name for name in self.references({"Fn::Sub": body}) if name not in own)
                yield from self.references(list(own.values()))
            case dict() | list():
                for item in node.values() if isinstance(node, dict) else node:
                    yield from self.references(item)

    def value(self, node: Any) -> Any:
        match node:
            case dict() if len(node) == 1 and (name := str(next(iter(node)))).startswith("Fn::"):
                return self._resolved(self._function(name.removeprefix("Fn::"), node[name]))
            case {"Ref": str(name), **rest} if not rest:
                return self.names[name] if name in self.names else self.resource(name, None)
            case {"Condition": str(name), **rest} if not rest:
                return self.condition(name)
            case {"Fn::Transform": _}:
                raise LackingError("Fn::Transform")
            case dict():
                return {str(key): item for key, raw in node.items() if (item := self.value(raw)) is not None}
            case list():
                return [item for item in map(self.value, node) if item is not None]
        return self._resolved(node)

    def _function(self, name: str, raw: Any) -> Any:
        match name, raw:
            case "If", [condition, yes, no]:
                return self.value(yes if self.condition(condition) else no)
            case "Sub", str(body):
                return self._substituted(body, {})
            case "Sub", [body, own]:
                return self._substituted(body, {key: self.value(item) for key, item in own.items()})
        match name, self.value(raw):
            case "GetAtt", str(dotted):
                return self.resource(*dotted.split(".", 1))
            case "GetAtt", [resource, *attribute]:
                return self.resource(resource, ".".join(attribute))
            case "Join", [separator, list(items)]:
                return separator.join(map(text, items))
            case "Split", [separator, whole]:
                return whole.split(separator)
            case "Select", [index, list(items)]:
                if int(index) >= len(items):
                    raise invalid(f"Template error: Fn::Select cannot select nonexistent value at index {index}")
                return items[int(index)]
            case "FindInMap", [_, _, _] as keys:
                found = self.template.get("Mappings", {})
                for key in keys:
                    found = {text(own): item for own, item in found.items()}.get(text(key))
                    if found is None:
                        raise invalid(f"Template error: Unable to get mapping for {'::'.join(map(text, keys))}")
                return found
            case "Base64", str(plain):
                return base64.b64encode(plain.encode()).decode()
            case "GetAZs", region:
                with LOCK:
                    return [zone.name for zone in backend("ec2", region or self.region).describe_availability_zones()]
            case "Cidr", [block, count, bits]:
                whole = ipaddress.ip_network(block)
                parts = whole.subnets(new_prefix=whole.max_prefixlen - int(bits))
                return [str(part) for part in itertools.islice(parts, int(count))]
            case "ImportValue", str(export):
                return self.export(export)
            case "Equals", [left, right]:
                return text(left) == text(right)
            case "Not", [holds]:
                return not holds
            case "And" | "Or", list(all_of):
                return all(all_of) if name == "And" else any(all_of)
            case "Contains", [list(items), item]:
                return text(item) in map(text, items)
        raise LackingError(f"this use of Fn::{name}")

    def _substituted(self, body: str, own: Json) -> str:
        def replacement(found: re.Match[str]) -> str:
            name = found[1].strip()
            return text(own[name] if name in own else self.value({"Fn::GetAtt" if "." in name else "Ref": name}))

        return "${".join(SUBSTITUTION.sub(replacement, part) for part in body.split("${!"))

    def _resolved(self, value: Any) -> Any:
        """Fills in dynamic references."""

        def replacement(found: re.Match[str]) -> str:
            if found[1] != "secretsmanager":
                return ssm_value(self.region, found[2])
            secret, _, key = found[2].partition(":SecretString")
            with LOCK:
                stored = backend("secretsmanager", self.region).get_secret_value(secret, None, None)
            key = key.strip(":").split(":")[0]
            return text(json.loads(stored["SecretString"])[key] if key else stored["SecretString"])

        pattern = r"\{\{resolve:(ssm|ssm-secure|secretsmanager):([^}]+)\}\}"
        return re.sub(pattern, replacement, value) if isinstance(value, str) else value
