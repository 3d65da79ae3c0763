// Strings out of a JSON object. jsmn finds the tokens; this adds look-up and unescaping.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct json json_t;

// NULL if the text is not JSON. The text must outlive the result.
json_t *json_parse(const void *text, size_t length);

// The string at a top-level key, or "". NUL and half a surrogate pair become U+FFFD.
const char *json_string(const json_t *json, const char *key);
