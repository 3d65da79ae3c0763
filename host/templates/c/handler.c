// Tells Claude about failed deploys.

#include "json.h"
#include "values.h"

bool exports_sluice_transform_event(exports_sluice_request_t *request, wit_string_t *settings,
                                    exports_sluice_outcome_t *ret, wit_string_t *err) {
  if (request->body.tag != EXPORTS_SLUICE_BODY_TEXT) return fail(err, "the body is not text");
  json_t *deploy = json_parse(request->body.val.text.ptr, request->body.val.text.len);
  if (!deploy) return fail(err, "the body is not JSON");

  const char *service = json_string(deploy, "service");
  if (!*service) return fail(err, "the body names no service");
  if (strcmp(json_string(deploy, "status"), "failed") != 0) {
    ret->tag = EXPORTS_SLUICE_OUTCOME_IGNORED;
    ret->val.ignored = format("the deploy did not fail");
    return true;
  }

  exports_sluice_event_t event = {
      .content = format("Deploy of %s failed: %s", service, json_string(deploy, "message")),
      .topic = {true, format("%s", service)},
  };
  add_field(&event.meta, "service", format("%s", service));
  *ret = (exports_sluice_outcome_t){.tag = EXPORTS_SLUICE_OUTCOME_EVENTS};
  add_event(&ret->val.events, event);
  return true;
}

bool exports_sluice_authorize(exports_sluice_event_t *event, wit_string_t *settings,
                              exports_sluice_decision_t *ret, wit_string_t *err) {
  json_t *table = json_parse(settings->ptr, settings->len);
  if (!table) return fail(err, "the settings are not JSON");
  ret->tag = EXPORTS_SLUICE_DECISION_ALLOW;
  if (equals(event->topic.val, json_string(table, "mute"))) {
    ret->tag = EXPORTS_SLUICE_DECISION_DENY;
    ret->val.deny = format("the service is muted");
  }
  return true;
}

bool exports_sluice_reply_target(exports_sluice_event_t *event, wit_string_t *settings,
                                 exports_sluice_option_target_t *ret, wit_string_t *err) {
  *ret = (exports_sluice_option_target_t){true, {.kind = format("http")}};
  add_field(&ret->val.params, "conversation", copy(event->topic.val));
  return true;
}
