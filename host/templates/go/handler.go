// Package handler tells Claude about failed deploys.
package handler

import (
	"encoding/json"
	"fmt"

	wit "go.bytecodealliance.org/pkg/wit/types"

	sluice "handler/build/imports/sluice_channel_handler"
)

func TransformEvent(request sluice.Request, _ string) wit.Result[sluice.Outcome, string] {
	ok, fail := wit.Ok[sluice.Outcome, string], wit.Err[sluice.Outcome, string]
	if request.Body.Tag() != sluice.Body_Text {
		return fail("the body is not text")
	}
	var deploy struct{ Service, Status, Message string }
	if err := json.Unmarshal([]byte(request.Body.Text()), &deploy); err != nil {
		return fail("the body is not JSON: " + err.Error())
	}
	if deploy.Service == "" {
		return fail("the body names no service")
	}
	if deploy.Status != "failed" {
		return ok(sluice.MakeOutcomeIgnored("the deploy did not fail"))
	}
	return ok(sluice.MakeOutcomeEvents([]sluice.Event{{
		Content: fmt.Sprintf("Deploy of %s failed: %s", deploy.Service, deploy.Message),
		Meta:    sluice.Fields{{F0: "service", F1: deploy.Service}},
		Topic:   wit.Some(deploy.Service),
	}}))
}

func Authorize(event sluice.Event, settings string) wit.Result[sluice.Decision, string] {
	ok, fail := wit.Ok[sluice.Decision, string], wit.Err[sluice.Decision, string]
	var table struct{ Mute string }
	if err := json.Unmarshal([]byte(settings), &table); err != nil {
		return fail("settings: " + err.Error())
	}
	if event.Topic.Some() == table.Mute {
		return ok(sluice.MakeDecisionDeny("the service is muted"))
	}
	return ok(sluice.MakeDecisionAllow())
}

func ReplyTarget(event sluice.Event, _ string) wit.Result[wit.Option[sluice.Target], string] {
	return wit.Ok[wit.Option[sluice.Target], string](wit.Some(sluice.Target{
		Kind:   "http",
		Params: sluice.Fields{{F0: "conversation", F1: event.Topic.Some()}},
	}))
}
