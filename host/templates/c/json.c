#include "json.h"

#include <stdlib.h>
#include <string.h>
#include <uchar.h>

#define JSMN_STATIC
#define JSMN_STRICT
// Without parent links, closing each object scans every token before it.
#define JSMN_PARENT_LINKS
#include "jsmn.h"

struct json {
  const char *text;
  int count;
  jsmntok_t tokens[];
};

json_t *json_parse(const void *text, size_t length) {
  jsmn_parser parser;
  jsmn_init(&parser);
  json_t *json = NULL;
  int count = JSMN_ERROR_NOMEM;
  // jsmn resumes where it ran out of tokens.
  for (size_t room = 64; count == JSMN_ERROR_NOMEM; room *= 2) {
    json = realloc(json, sizeof *json + room * sizeof(jsmntok_t));
    if (!json) abort();
    count = jsmn_parse(&parser, text, length, json->tokens, room);
  }
  json->text = text;
  json->count = count;
  return count > 0 ? json : NULL;
}

// jsmn has checked that four hex digits follow each \u.
static char32_t hex4(const char *digits) {
  char copy[5] = {0};
  return strtoul(memcpy(copy, digits, 4), NULL, 16);
}

// Reads the digits of one \u escape, or of a surrogate pair.
static char32_t code_point(const char **in, const char *end) {
  char32_t high = hex4(*in);
  *in += 4;
  if (high >> 10 == 0xD800 >> 10 && end - *in >= 6 && memcmp(*in, "\\u", 2) == 0) {
    char32_t low = hex4(*in + 2);
    if (low >> 10 == 0xDC00 >> 10) {
      *in += 6;
      return 0x10000 + ((high & 0x3FF) << 10) + (low & 0x3FF);
    }
  }
  return high == 0 || (high >= 0xD800 && high <= 0xDFFF) ? 0xFFFD : high;
}

static char *put_utf8(char *out, char32_t point) {
  static const unsigned char lead[] = {0x00, 0xC0, 0xE0, 0xF0};
  int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
  *out++ = lead[more] | point >> 6 * more;
  while (more--) *out++ = 0x80 | (point >> 6 * more & 0x3F);
  return out;
}

static const char *unescape(const char *in, const char *end) {
  static const char escapes[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
  char *text = calloc(end - in + 1, 1), *out = text;
  if (!text) abort();
  while (in < end) {
    char byte = *in++;
    if (byte != '\\') {
      *out++ = byte;
    } else if ((byte = *in++) == 'u') {
      out = put_utf8(out, code_point(&in, end));
    } else {
      *out++ = meanings[strchr(escapes, byte) - escapes];
    }
  }
  return text;
}

const char *json_string(const json_t *json, const char *key) {
  if (json->tokens[0].type != JSMN_OBJECT) return "";
  size_t length = strlen(key);
  for (int i = 1; i + 1 < json->count; i++) {
    const jsmntok_t *name = &json->tokens[i], *value = name + 1;
    if (name->parent == 0 && value->type == JSMN_STRING &&
        (size_t)(name->end - name->start) == length &&
        memcmp(json->text + name->start, key, length) == 0) {
      return unescape(json->text + value->start, json->text + value->end);
    }
  }
  return "";
}
