#include "metric/json_place.h"

#include <string.h>

#include "codec/json_reader.h"

static bool reads(const char *text, size_t size, const char *wanted)
{
    AUTO(json_decref) json_t *string = NULL;
    error_free(json_parse(text, size, JSON_DECODE_ANY, &string));
    return json_is_string(string) && !strcmp(json_string_value(string), wanted);
}

/* How many bytes of UTF-8 `\uXXXX` stands for. Half of a surrogate pair stands for two. */
static size_t escaped_size(const char *escape)
{
    char digits[5] = {0};
    memcpy(digits, escape + 2, 4);
    unsigned long unit = strtoul(digits, NULL, 16);
    return unit < 0x80 ? 1 : unit < 0x800 || (unit >= 0xd800 && unit < 0xe000) ? 2 : 3;
}

const char *json_place_of_string(const char *text, const char *value, size_t offset)
{
    const char *end = text + strlen(text), *at = text;
    for (size_t size; (at = strchr(at, '"')); at += size) {
        size = json_value_size(at, end - at);
        if (size >= strlen(value) + 2 && reads(at, size, value))
            break;
    }
    if (!at++)
        return NULL;
    for (size_t passed = 0; passed < offset && *at != '"';) {
        bool is_unit = at[0] == '\\' && at[1] == 'u';
        passed += is_unit ? escaped_size(at) : 1;
        at += is_unit ? 6 : *at == '\\' ? 2 : 1;
    }
    return at;
}

static const char *next_value(const char *at)
{
    return at + strspn(at, " \t\r\n,:");
}

const char *json_place_of_item(const char *text, const char *key, size_t index)
{
    const char *end = text + strlen(text), *at = next_value(text);
    if (key) {
        bool found = false;
        for (at = next_value(at + 1); *at && !found;) {
            size_t size = json_value_size(at, end - at);
            found = reads(at, size, key);
            at = next_value(at + size);
        }
    }
    if (*at != '[')
        return text;
    for (at = next_value(at + 1); index && *at; index--)
        at = next_value(at + json_value_size(at, end - at));
    return at;
}
