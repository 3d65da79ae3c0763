// Package handler reads the events of Flux's notification controller, as its generic-hmac
// provider posts them.
package handler

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	wit "go.bytecodealliance.org/pkg/wit/types"

	sluice "handler/build/imports/sluice_channel_handler"
)

type fluxEvent struct {
	InvolvedObject struct{ Kind, Namespace, Name string }
	Severity       string
	Reason         string
	Message        string
	Timestamp      string
	Metadata       map[string]string
}

func TransformEvent(request sluice.Request, _ string) wit.Result[sluice.Outcome, string] {
	ok, fail := wit.Ok[sluice.Outcome, string], wit.Err[sluice.Outcome, string]
	if request.Body.Tag() != sluice.Body_Text {
		return fail("the body is not text")
	}
	var event fluxEvent
	err := json.Unmarshal([]byte(request.Body.Text()), &event)
	if err != nil || event.InvolvedObject.Kind == "" {
		return fail("the body is not a Flux event")
	}
	if event.Reason == "Progressing" {
		return ok(sluice.MakeOutcomeIgnored("the reconciliation has not ended"))
	}
	return ok(sluice.MakeOutcomeEvents([]sluice.Event{event.forClaude()}))
}

func (e fluxEvent) forClaude() sluice.Event {
	object := e.InvolvedObject
	id := path.Join(object.Kind, object.Namespace, object.Name)
	lines := []string{fmt.Sprintf("%s: %s", id, e.Reason), strings.TrimSpace(e.Message)}
	// Some keys come with their API group in front, as in kustomize.toolkit.fluxcd.io/revision.
	for _, key := range slices.Sorted(maps.Keys(e.Metadata)) {
		lines = append(lines, fmt.Sprintf("%s: %s", path.Base(key), e.Metadata[key]))
	}
	content := strings.Join(lines, "\n")
	hour, _, _ := strings.Cut(e.Timestamp, ":")
	return sluice.Event{
		Content: content,
		Meta: sluice.Fields{
			{F0: "severity", F1: e.Severity},
			{F0: "kind", F1: object.Kind},
			{F0: "namespace", F1: object.Namespace},
			{F0: "name", F1: object.Name},
		},
		// Flux repeats a failure at each retry. Once in each hour is enough.
		DedupeKey: wit.Some(fmt.Sprintf("%s %x", hour, sha256.Sum256([]byte(content)))),
		// A recovery takes the place of a failure that Claude has not seen yet.
		Topic: wit.Some(id),
	}
}

func Authorize(sluice.Event, string) wit.Result[sluice.Decision, string] {
	return wit.Ok[sluice.Decision, string](sluice.MakeDecisionAllow())
}

func ReplyTarget(sluice.Event, string) wit.Result[wit.Option[sluice.Target], string] {
	return wit.Ok[wit.Option[sluice.Target], string](wit.None[sluice.Target]())
}
