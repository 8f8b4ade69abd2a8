#include "codec/json_writer.h"

#include <math.h>

#include "base/text.h"

static bool needs_escape(uint32_t code_point)
{
    if (code_point < 0x7f)
        return code_point < 0x20 || code_point == '"' || code_point == '\\' || code_point == '<';
    return code_point <= 0x9f || code_point == 0x2028 || code_point == 0x2029;
}

static void write_quoted(struct output *output, const char *text, size_t size)
{
    output_byte(output, '"');
    size_t clean_from = 0, at = 0;
    while (at < size) {
        uint32_t code_point = (uint8_t)text[at];
        size_t length = code_point < 0x80 ? 1 : utf8_decode(text + at, size - at, &code_point);
        if (length && !needs_escape(code_point)) {
            at += length;
            continue;
        }
        output_write(output, text + clean_from, at - clean_from);
        if (!length)
            output_string(output, UTF8_REPLACEMENT);
        else if (code_point == '"' || code_point == '\\')
            output_write(output, (char[]){'\\', (char)code_point}, 2);
        else if (code_point == '<')
            output_string(output, "\\u003c");
        else
            output_printf(output, "\\u%04x", code_point);
        at += length ? length : 1;
        clean_from = at;
    }
    output_write(output, text + clean_from, size - clean_from);
    output_byte(output, '"');
}

void json_begin_value(struct json_writer *json, const char *key)
{
    if (json->follows_value)
        output_byte(json->output, ',');
    json->follows_value = true;
    if (key) {
        write_quoted(json->output, key, strlen(key));
        output_byte(json->output, ':');
    }
}

static void begin_container(struct json_writer *json, const char *key, char bracket)
{
    json_begin_value(json, key);
    output_byte(json->output, bracket);
    json->follows_value = false;
}

static void end_container(struct json_writer *json, char bracket)
{
    output_byte(json->output, bracket);
    json->follows_value = true;
}

void json_begin_object(struct json_writer *json, const char *key)
{
    begin_container(json, key, '{');
}

void json_end_object(struct json_writer *json)
{
    end_container(json, '}');
}

void json_begin_array(struct json_writer *json, const char *key)
{
    begin_container(json, key, '[');
}

void json_end_array(struct json_writer *json)
{
    end_container(json, ']');
}

void json_put_text(struct json_writer *json, const char *key, const char *text, size_t size)
{
    json_begin_value(json, key);
    write_quoted(json->output, text, size);
}

void json_put_string(struct json_writer *json, const char *key, const char *text)
{
    if (text)
        json_put_text(json, key, text, strlen(text));
    else
        json_put_null(json, key);
}

void json_put_integer(struct json_writer *json, const char *key, int64_t value)
{
    json_begin_value(json, key);
    output_integer(json->output, value);
}

void json_put_number(struct json_writer *json, const char *key, double value)
{
    json_begin_value(json, key);
    if (isfinite(value))
        output_number(json->output, value);
    else
        output_string(json->output, "null");
}

void json_put_bool(struct json_writer *json, const char *key, bool value)
{
    json_begin_value(json, key);
    output_string(json->output, value ? "true" : "false");
}

void json_put_null(struct json_writer *json, const char *key)
{
    json_begin_value(json, key);
    output_string(json->output, "null");
}
