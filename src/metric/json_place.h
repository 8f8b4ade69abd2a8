/* Jansson keeps no places of values, so after an error the text is searched for them. */
#pragma once

#include <stddef.h>

/* In well-formed JSON: where the first string that reads `value` has its byte `offset`, or NULL. */
const char *json_place_of_string(const char *text, const char *value, size_t offset);

/* In well-formed JSON: where item `index` begins, of the array under `key` in the
 * root. With a NULL key, the root is the array. `text` if there is none. */
const char *json_place_of_item(const char *text, const char *key, size_t index);
