// Serious lines out of a batch of RFC 5424 syslog messages, one a line:
//
//   <PRI>1 TIMESTAMP HOSTNAME APP-NAME PROCID MSGID STRUCTURED-DATA [MSG]
//
// A batch becomes one event, so that a storm of errors is one interruption.

#include "values.h"

enum { ERROR = 3, MAX_PRIORITY = 191, LINES_SHOWN = 50 };

static const char *const SEVERITIES[] = {"emergency", "alert", "critical", "error"};

typedef struct {
  unsigned severity;
  char time[33], host[256], app[49];
  const char *text;
} message_t;

// Returns what follows the structured data, or NULL if that is malformed.
static const char *skip_structured_data(const char *at) {
  if (*at == '-') return at + 1;
  if (*at != '[') return NULL;
  for (bool quoted = false; *at; at++) {
    if (*at == '\\' && at[1]) {
      at++;
    } else if (*at == '"') {
      quoted = !quoted;
    } else if (*at == ']' && !quoted && at[1] != '[') {
      return at + 1;
    }
  }
  return NULL;
}

// The format's header is ASCII. A field cut inside a longer character would not be valid UTF-8.
static bool parse(const char *line, message_t *message) {
  unsigned priority;
  int header = 0;
  sscanf(line, "<%3u>1 %32[!-~]%*1[ ]%255[!-~]%*1[ ]%48[!-~]%*1[ ]%*s %*s %n", &priority,
         message->time, message->host, message->app, &header);
  if (!header || priority > MAX_PRIORITY) return false;
  const char *text = skip_structured_data(line + header);
  if (!text) return false;
  if (*text == ' ') text++;
  if (strncmp(text, "\uFEFF", 3) == 0) text += 3;
  message->severity = priority % 8;
  message->text = text;
  return true;
}

bool exports_sluice_transform_event(exports_sluice_request_t *request, wit_string_t *settings,
                                    exports_sluice_outcome_t *ret, wit_string_t *err) {
  if (request->body.tag != EXPORTS_SLUICE_BODY_TEXT) return fail(err, "the body is not text");
  wit_string_t body = request->body.val.text;
  char *lines = grow(NULL, body.len + 1, 1);
  // A NUL in one message would hide all that follow it.
  for (size_t i = 0; i < body.len; i++) lines[i] = body.ptr[i] ? body.ptr[i] : ' ';
  lines[body.len] = '\0';

  char *shown;
  size_t length;
  FILE *out = open_memstream(&shown, &length);
  if (!out) abort();
  unsigned read = 0, unreadable = 0, serious = 0, worst = ERROR;
  for (char *line = strtok(lines, "\r\n"); line; line = strtok(NULL, "\r\n")) {
    message_t message;
    if (!parse(line, &message)) {
      unreadable++;
      continue;
    }
    read++;
    if (message.severity > ERROR) continue;
    if (message.severity < worst) worst = message.severity;
    if (++serious > LINES_SHOWN) continue;
    fprintf(out, "\n%s %s %s %s: %s", message.time, SEVERITIES[message.severity], message.host,
            message.app, message.text);
  }
  if (serious > LINES_SHOWN) fprintf(out, "\nAnd %u more.", serious - LINES_SHOWN);
  if (unreadable) fprintf(out, "\nLines that are not RFC 5424: %u.", unreadable);
  fclose(out);

  if (!read) return fail(err, "no line of the body is an RFC 5424 message");
  if (!serious) {
    ret->tag = EXPORTS_SLUICE_OUTCOME_IGNORED;
    ret->val.ignored = format("none of %u messages is an error or worse", read);
    return true;
  }
  exports_sluice_event_t event = {
      .content = format("Errors or worse in %u of %u messages:%s", serious, read, shown),
  };
  add_field(&event.meta, "severity", format("%s", SEVERITIES[worst]));
  *ret = (exports_sluice_outcome_t){.tag = EXPORTS_SLUICE_OUTCOME_EVENTS};
  add_event(&ret->val.events, event);
  return true;
}

bool exports_sluice_authorize(exports_sluice_event_t *event, wit_string_t *settings,
                              exports_sluice_decision_t *ret, wit_string_t *err) {
  ret->tag = EXPORTS_SLUICE_DECISION_ALLOW;
  return true;
}

bool exports_sluice_reply_target(exports_sluice_event_t *event, wit_string_t *settings,
                                 exports_sluice_option_target_t *ret, wit_string_t *err) {
  ret->is_some = false;
  return true;
}
