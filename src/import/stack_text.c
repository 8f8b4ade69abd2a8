#include "import/stack_text.h"

#include "base/macros.h"
#include "model/frame_kind.h"

void stack_parser_deinit(struct stack_parser *parser)
{
    intern_table_deinit(&parser->texts);
    vec_deinit(&parser->frames);
    buffer_deinit(&parser->previous);
    vec_deinit(&parser->levels);
}

enum frame_kind frame_kind_of_suffix(struct span suffix)
{
    for (int kind = 0; kind < FRAME_KIND_COUNT; kind++) {
        if (span_equals(suffix, frame_kinds[kind].suffix))
            return kind;
    }
    return FRAME_NATIVE;
}

enum frame_kind frame_kind_of_name(struct span name)
{
    bool is_marker = span_equals(name, MARKER_TRUNCATED) || span_equals(name, MARKER_UNSAMPLED);
    return is_marker ? FRAME_MARKER : FRAME_NATIVE;
}

/* Takes the kind's suffix off `name`, and for a script's frame the " (file)" before it. */
static enum frame_kind take_frame_suffix(struct span *name, struct span *ret_file)
{
    *ret_file = span_of("");
    const char *suffix = span_find_last(*name, '_');
    enum frame_kind kind = suffix && suffix > name->start
                               ? frame_kind_of_suffix((struct span){suffix, name->end})
                               : FRAME_NATIVE;
    if (kind == FRAME_NATIVE)
        return frame_kind_of_name(*name);
    name->end = suffix;
    const char *open = frame_kinds[kind].shows_file ? span_find_text(*name, " (") : NULL;
    if (open && open > name->start && open + 3 < name->end && name->end[-1] == ')') {
        *ret_file = (struct span){open + 2, name->end - 1};
        name->end = open;
    }
    return kind;
}

struct error *stack_parser_frame(struct stack_parser *parser, struct span text, uint32_t *ret)
{
    uint32_t id;
    TRY(intern(&parser->texts, text.start, span_size(text), &id));
    if (id == parser->frames.count) {
        struct span file;
        struct function function = {.kind = take_frame_suffix(&text, &file)};
        struct frame frame = {0};
        uint32_t frame_id;
        TRY(profile_add_text(parser->profile, text.start, span_size(text), &function.name));
        TRY(profile_add_text(parser->profile, file.start, span_size(file), &function.file));
        TRY(profile_add_function(parser->profile, function, &frame.function));
        TRY(profile_add_frame(parser->profile, frame, &frame_id));
        TRY_ALLOC(vec_push(&parser->frames, frame_id));
    }
    *ret = parser->frames.items[id];
    return NULL;
}

static size_t common_prefix(const char *a, const char *b, size_t size)
{
    size_t same = 0;
    while (same + 16 <= size && !memcmp(a + same, b + same, 16))
        same += 16;
    while (same < size && a[same] == b[same])
        same++;
    return same;
}

struct error *stack_parser_stack(struct stack_parser *parser, const struct line_reader *lines,
                                 struct span text, uint32_t *ret)
{
    struct buffer *previous = &parser->previous;
    size_t same = common_prefix(text.start, previous->data, MIN(span_size(text), previous->size));
    previous->size = same;
    buffer_append(previous, text.start + same, span_size(text) - same);
    TRY(buffer_check(previous));
    while (parser->levels.count && parser->levels.items[parser->levels.count - 1].end >= same)
        parser->levels.count--;

    struct stack_level level = {0};
    const char *at = text.start;
    if (parser->levels.count) {
        level = parser->levels.items[parser->levels.count - 1];
        at += level.end + 1;
    }
    for (bool more = !span_is_empty(text); more;) {
        if (parser->levels.count == MAX_STACK_DEPTH)
            return line_reader_too_deep(lines);
        const char *end = memchr(at, ';', text.end - at);
        more = end;
        end = more ? end : text.end;
        uint32_t frame;
        TRY(stack_parser_frame(parser, (struct span){at, end}, &frame));
        TRY(profile_add_stack(parser->profile, level.stack, frame, &level.stack));
        level.end = end - text.start;
        TRY_ALLOC(vec_push(&parser->levels, level));
        at = end + more;
    }
    *ret = level.stack;
    return NULL;
}
