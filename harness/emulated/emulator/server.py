"""Serves the emulated AWS on loopback, and on a socket for the harness and the instances."""

import http.client
import importlib
import io
import json
import logging
import os
import re
import threading
from html import escape
from typing import Any

import cloudformation
import ec2
import instances
import names
import stacks
from calls import ENDPOINT, LOCK, PORT, Json
from owners import OWNERS, LackingError

wrappers = importlib.import_module("werkzeug.wrappers")
moto = importlib.import_module("moto.moto_server.werkzeug_app")
dispatcher = moto.DomainDispatcherApplication(moto.create_backend_app)


def control(request: Any) -> Json:
    """The emulator's own calls, below `/_emulator/`."""
    _, _, verb, name = request.path.split("/", 3)
    body = json.loads(request.get_data() or "{}")
    match verb:
        case "signals":
            stacks.SIGNALS[f"{ENDPOINT}{request.path}"][body["UniqueId"]] = body
        case "owners":
            owner = OWNERS[name]
            owner.placeholders = body.get("placeholders", owner.placeholders)
            owner.boot_delay = body.get("boot_delay", owner.boot_delay)
            owner.no_capacity = (owner.no_capacity | set(body.get("take", []))) - set(body.get("give", []))
            owner.incidents += [body["incident"]] if "incident" in body else []
            return {"incidents": owner.incidents}
        case "absent":
            OWNERS[name].note(LackingError(body["what"]))
        case "requests":
            instances.publish_all()
        case "addresses":
            return {"address": instances.outside_address(request.args["name"])}
        case "shutdowns":
            with LOCK:
                instance = next(it for it in instances.every_instance() if it.id == name)
                # ParallelCluster's compute nodes have `terminate`.
                getattr(instance, instance.instance_initiated_shutdown_behavior)()
            instances.mark_stale()
    return {}


def forward(request: Any) -> Any:
    """A scenario's `http` step, to a server on an instance."""
    host, _, port = request.host.partition(":")
    connection = http.client.HTTPConnection(instances.outside_address(host) or host, int(port or 80))
    connection.request(request.method, request.environ["RAW_URI"], request.get_data(), dict(request.headers))
    reply = connection.getresponse()
    return wrappers.Response(reply.read(), reply.status, content_type=reply.getheader("content-type"))


def own_error(request: Any, service: str, words: str) -> Any:
    """With status 400, since clients would try again after a 500, and in the protocol of the request."""
    if not request.form and service not in ("s3", "route53"):
        body = json.dumps({"__type": "EmulatorError", "message": words})
        return wrappers.Response(body, 400, {"x-amzn-ErrorType": "EmulatorError"}, content_type="application/json")
    error = f"<Error><Code>EmulatorError</Code><Message>{escape(words)}</Message></Error>"
    around = {"s3": "{}", "ec2": "<Response><Errors>{}</Errors></Response>"}.get(
        service, "<ErrorResponse>{}</ErrorResponse>"
    )
    return wrappers.Response(around.format(error), 400, content_type="text/xml")


def answer(request: Any) -> Any:
    if request.path.startswith("/_emulator/"):
        return wrappers.Response(json.dumps(control(request)), content_type="application/json")
    if request.host != f"127.0.0.1:{PORT}":
        return forward(request)
    # An instance's access key is the name of its owner.
    signed = re.search(r"Credential=([^/]*)/[^/]*/[^/]*/([^/]*)", request.headers.get("Authorization", ""))
    key, service = signed.groups() if signed else ("", "s3")
    body = request.get_data()
    environ = request.environ | {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
    try:
        with LOCK:
            if service == "lambda" and request.path.endswith("/invocations"):
                raise LackingError("the running of Lambda functions")
            if service == "cloudformation":
                status, headers, text = cloudformation.Response.dispatch(
                    moto.BackendRequest(environ), request.url, request.headers
                )
                return wrappers.Response(text, status, {name: str(value) for name, value in headers.items()})
            return wrappers.Response.from_app(dispatcher, environ, buffered=True)
    except Exception as error:
        return own_error(request, service, OWNERS[key].note(error))
    finally:
        if service == "ec2" and b"Action=Describe" not in body:
            instances.mark_stale()


def main() -> None:
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    ec2.install()
    stacks.WATCHERS.append(instances.mark_stale)
    serve, application = importlib.import_module("werkzeug.serving").make_server, wrappers.Request.application(answer)
    options = {"threaded": True, "request_handler": moto.MotoRequestHandler}
    threading.Thread(target=serve("127.0.0.1", PORT, application, **options).serve_forever).start()
    threading.Thread(target=instances.publish_for_ever).start()
    threading.Thread(target=names.serve_for_ever).start()
    # By way of another name, so that it listens once it can be seen.
    socket = instances.FOLDER / "aws.sock"
    server = serve(f"unix://{socket}.new", 0, application, **options)
    os.chmod(f"{socket}.new", 0o666)
    os.rename(f"{socket}.new", socket)
    server.serve_forever()


main()
