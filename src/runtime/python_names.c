#include "runtime/python_names.h"

#include "base/macros.h"
#include "base/text.h"
#include "runtime/interpreter.h"
#include "runtime/memory.h"
#include "walk/python.h"

#define LOCALS "<locals>."

enum {
    /* In a bytes object, after its type. */
    BYTES_SIZE_AT = 8,
    BYTES_AT = 24,
    /* The kinds of row in a table of locations. */
    LOCATION_ONE_LINE = 10,
    LOCATION_NO_COLUMNS = 13,
    LOCATION_LONG = 14,
    LOCATION_NONE = 15,
};

static bool read_text(struct walk *walk, const struct python_layout *layout, uint64_t object,
                      struct buffer *room, struct buffer *ret)
{
    struct python_text text = python_text(walk, layout, object);
    if ((text.width != 1 && text.width != 2 && text.width != 4) ||
        !script_read_bytes(walk, text.address, MIN(text.length, MAX_SCRIPT_NAME_BYTES) * text.width,
                           room))
        return false;
    for (size_t at = 0; at < room->size; at += text.width) {
        uint32_t character = 0;
        memcpy(&character, room->data + at, text.width);
        /* That is how Python keeps a byte of a file's name that is no UTF-8. */
        if (character >= 0xdc80 && character <= 0xdcff)
            buffer_append_byte(ret, character);
        else
            buffer_append_utf8(ret, character);
    }
    return true;
}

/* The stack shows what a function is nested in. */
static void drop_outer_functions(struct buffer *name)
{
    for (char *found;
         (found = name->size ? memmem(name->data, name->size, LOCALS, strlen(LOCALS)) : NULL);) {
        name->size -= found + strlen(LOCALS) - name->data;
        memmove(name->data, found + strlen(LOCALS), name->size);
    }
}

static bool add_row(line_list *lines, uint32_t position, uint32_t line)
{
    if (lines->count && lines->items[lines->count - 1].position == position)
        lines->count--;
    return (lines->count && lines->items[lines->count - 1].line == line) ||
           vec_push(lines, (struct line_start){position, line});
}

/* Up to 3.9: pairs of steps, in bytes and in lines, to where a line starts. */
static bool decode_starts(struct cursor table, uint32_t line, line_list *ret)
{
    bool has_room = add_row(ret, 0, line);
    for (uint32_t position = 0; has_room && cursor_left(&table) >= 2;) {
        position += cursor_u8(&table);
        line += (int8_t)cursor_u8(&table);
        has_room = add_row(ret, position, line);
    }
    return has_room;
}

/* 3.10: pairs of a range's length and the step to its line. */
static bool decode_ranges(struct cursor table, uint32_t line, line_list *ret)
{
    bool has_room = true;
    for (uint32_t position = 0; has_room && cursor_left(&table) >= 2;) {
        uint8_t length = cursor_u8(&table);
        int8_t step = (int8_t)cursor_u8(&table);
        line += step == INT8_MIN ? 0 : step;
        has_room = add_row(ret, position, step == INT8_MIN ? 0 : line);
        position += length;
    }
    return has_room;
}

/* Six bits a byte, with the sign in the lowest. */
static int32_t read_line_step(struct cursor *table)
{
    uint32_t value = 0;
    for (unsigned shift = 0; shift < 32; shift += 6) {
        uint8_t byte = cursor_u8(table);
        value |= (uint32_t)(byte & 63) << shift;
        if (!(byte & 64))
            break;
    }
    return value & 1 ? -(int32_t)(value >> 1) : (int32_t)(value >> 1);
}

/* From 3.11 on: rows whose first byte alone has its top bit set, and holds a kind and a length. */
static bool decode_locations(struct cursor table, uint32_t line, line_list *ret)
{
    uint32_t position = 0;
    while (cursor_left(&table)) {
        uint8_t first = cursor_u8(&table), kind = first >> 3 & 15;
        if (!(first & 128))
            continue;
        if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
            line += read_line_step(&table);
        else if (kind >= LOCATION_ONE_LINE && kind != LOCATION_NONE)
            line += kind - LOCATION_ONE_LINE;
        if (!add_row(ret, position, kind == LOCATION_NONE ? 0 : line))
            return false;
        position += 2 * ((first & 7) + 1);
    }
    /* Beyond the end lies a thread's own copy of the code, whose start is not known. */
    return add_row(ret, position, 0);
}

struct error *python_describe(const struct interpreter *interpreter, struct walk *walk,
                              const struct walk_frame *frame, struct function_text *ret)
{
    const struct python_layout *layout = &interpreter->plan.python;
    const struct python_offsets *at = &layout->at;
    uint64_t name = walk_u64(walk, frame->code + at->code_name);
    uint64_t file = walk_u64(walk, frame->code + at->code_file);
    ret->first_line = walk_u32(walk, frame->code + at->code_first_line);
    ret->has_name = read_text(walk, layout, name, &ret->bytes, &ret->name) &&
                    read_text(walk, layout, file, &ret->bytes, &ret->file);
    drop_outer_functions(&ret->name);
    /* From 3.13 on, such a frame stands above each __init__() to check its result. */
    ret->is_hidden = name == file && !strcmp(buffer_string(&ret->name), "__init__");

    uint64_t table = walk_u64(walk, frame->code + at->code_lines) + at->object_type;
    uint64_t size = walk_u64(walk, table + BYTES_SIZE_AT);
    ret->has_lines = !walk->failed && size <= MAX_LINE_TABLE_BYTES &&
                     script_read_bytes(walk, table + BYTES_AT, size, &ret->bytes);
    bool (*decode)(struct cursor, uint32_t, line_list *) = at->minor < 10    ? decode_starts
                                                           : at->minor == 10 ? decode_ranges
                                                                             : decode_locations;
    TRY_ALLOC(!ret->has_lines ||
              decode(cursor_over(ret->bytes.data, size), ret->first_line, &ret->lines));
    return NULL;
}
