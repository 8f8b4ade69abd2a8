#include "import/stack_text.h"

#include "base/macros.h"

static const struct {
    const char *suffix;
    enum frame_kind kind;
    bool has_file;
} suffixes[] = {
    {"_[i]", FRAME_INLINED},     {"_[k]", FRAME_KERNEL},       {"_[j]", FRAME_JIT},
    {"_[g]", FRAME_GPU},         {"_[p]", FRAME_PYTHON, true}, {"_[rb]", FRAME_RUBY, true},
    {"_[php]", FRAME_PHP, true},
};

void stack_parser_deinit(struct stack_parser *parser)
{
    intern_table_deinit(&parser->texts);
    vec_deinit(&parser->frames);
    buffer_deinit(&parser->previous);
    vec_deinit(&parser->levels);
}

enum frame_kind take_frame_suffix(struct span *name, struct span *ret_file)
{
    *ret_file = span_of("");
    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
        struct span rest = *name;
        if (!span_take_suffix(&rest, suffixes[i].suffix) || span_is_empty(rest))
            continue;
        *name = rest;
        const char *open = suffixes[i].has_file ? span_find_text(rest, " (") : NULL;
        if (open && open > rest.start && open + 3 < rest.end && rest.end[-1] == ')') {
            *ret_file = (struct span){open + 2, rest.end - 1};
            name->end = open;
        }
        return suffixes[i].kind;
    }
    bool is_marker = span_equals(*name, MARKER_TRUNCATED) || span_equals(*name, MARKER_UNSAMPLED);
    return is_marker ? FRAME_MARKER : FRAME_NATIVE;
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
