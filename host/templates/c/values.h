// Builders for what a handler returns. The bindings pass all of it to free(), so each makes a
// copy on the heap. Nothing else needs freeing: an instance lasts for one request.
#pragma once

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "wit.h"

__attribute__((format(printf, 1, 2))) static inline wit_string_t format(const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  char *text;
  int length = vasprintf(&text, pattern, arguments);
  va_end(arguments);
  if (length < 0) abort();
  return (wit_string_t){(uint8_t *)text, length};
}

static inline wit_string_t copy(wit_string_t text) {
  wit_string_dup_n(&text, (const char *)text.ptr, text.len);
  return text;
}

static inline bool equals(wit_string_t text, const char *other) {
  return text.len == strlen(other) && memcmp(text.ptr, other, text.len) == 0;
}

static inline void *grow(void *array, size_t count, size_t size) {
  array = reallocarray(array, count, size);
  if (!array) abort();
  return array;
}

static inline void add_field(exports_sluice_fields_t *fields, const char *name, wit_string_t value) {
  fields->ptr = grow(fields->ptr, fields->len + 1, sizeof *fields->ptr);
  fields->ptr[fields->len++] = (wit_tuple2_string_string_t){format("%s", name), value};
}

static inline void add_event(exports_sluice_list_event_t *events, exports_sluice_event_t event) {
  events->ptr = grow(events->ptr, events->len + 1, sizeof *events->ptr);
  events->ptr[events->len++] = event;
}

// For `return fail(err, "why")`.
static inline bool fail(wit_string_t *err, const char *reason) {
  *err = format("%s", reason);
  return false;
}
