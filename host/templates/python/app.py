"""Tells Claude about failed deploys."""

import json
import re

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import handler as sluice

# JSON can spell half a surrogate pair, and returning one crashes the handler.
SURROGATE = re.compile("[\ud800-\udfff]")


class Handler(exports.Handler):
    def transform_event(self, request: sluice.Request, settings: str) -> sluice.Outcome:
        deploy = parse(request.body)
        service = text(deploy, "service")
        if not service:
            raise Err("the body names no service")
        if text(deploy, "status") != "failed":
            return sluice.Outcome_Ignored("the deploy did not fail")
        event = sluice.Event(
            content=f"Deploy of {service} failed: {text(deploy, 'message')}",
            meta=[("service", service)],
            sender=None,
            message_id=None,
            dedupe_key=None,
            topic=service,
            extra=[],
        )
        return sluice.Outcome_Events([event])

    def authorize(self, event: sluice.Event, settings: str) -> sluice.Decision:
        if event.topic == json.loads(settings).get("mute"):
            return sluice.Decision_Deny("the service is muted")
        return sluice.Decision_Allow()

    def reply_target(self, event: sluice.Event, settings: str) -> sluice.Target | None:
        return sluice.Target("http", [("conversation", event.topic or "")])


def parse(body: sluice.Body) -> object:
    """A raised `Err` is the handler's error. Any other exception is a crash."""
    if not isinstance(body, sluice.Body_Text):
        raise Err("the body is not text")
    try:
        return json.loads(body.value)
    except ValueError as error:
        raise Err(f"the body is not JSON: {error}") from None


def text(document: object, key: str) -> str:
    value = document.get(key) if isinstance(document, dict) else None
    return SURROGATE.sub("\ufffd", value) if isinstance(value, str) else ""
