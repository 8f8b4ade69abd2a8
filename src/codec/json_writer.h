/* Streams JSON text, and places the commas. Failures are the output's, and show when it is
 * finished.
 *
 *     struct json_writer json = {&output};
 *     json_begin_object(&json, NULL);
 *     json_put_string(&json, "name", name);
 *     json_end_object(&json);
 *
 * `key` names the member inside an object, and is NULL anywhere else. Any bytes make a valid
 * string: those that are no UTF-8 become U+FFFD. The text is safe inside an HTML <script> element
 * and on a terminal. */
#pragma once

#include "codec/output.h"

struct json_writer {
    struct output *output;
    /* Whether a value stands before the next one in its object or array. */
    bool follows_value;
};

void json_begin_object(struct json_writer *json, const char *key);
void json_end_object(struct json_writer *json);
void json_begin_array(struct json_writer *json, const char *key);
void json_end_array(struct json_writer *json);

/* A NULL `text` is null. */
void json_put_string(struct json_writer *json, const char *key, const char *text);
/* `text` may hold NULs. */
void json_put_text(struct json_writer *json, const char *key, const char *text, size_t size);
void json_put_integer(struct json_writer *json, const char *key, int64_t value);
/* Whole numbers are printed whole. Infinities and NaN are null. */
void json_put_number(struct json_writer *json, const char *key, double value);
void json_put_bool(struct json_writer *json, const char *key, bool value);
void json_put_null(struct json_writer *json, const char *key);

/* Writes what precedes a value, for a caller that writes the value to the output itself. */
void json_begin_value(struct json_writer *json, const char *key);
