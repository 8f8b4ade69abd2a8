#include "import/stack_text.h"

#include "model/frame_kind.h"

void stack_parser_deinit(struct stack_parser *parser)
{
    digest_map_deinit(&parser->frames);
    shortcuts_deinit(&parser->shortcuts);
    vec_deinit(&parser->texts);
    vec_deinit(&parser->digests);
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

static struct digest digest_of(struct span text)
{
    return digest_extend((struct digest){0}, text.start, span_size(text));
}

static struct error *find_frame(struct stack_parser *parser, struct span text, struct digest digest,
                                uint32_t *ret)
{
    if ((*ret = digest_map_get(&parser->frames, digest)) != MAP_ABSENT)
        return NULL;
    struct span file;
    struct function function = {.kind = take_frame_suffix(&text, &file)};
    struct frame frame = {0};
    TRY(profile_add_text(parser->profile, text.start, span_size(text), &function.name));
    TRY(profile_add_text(parser->profile, file.start, span_size(file), &function.file));
    TRY(profile_add_function(parser->profile, function, &frame.function));
    TRY(profile_add_frame(parser->profile, frame, ret));
    TRY_ALLOC(digest_map_add(&parser->frames, digest, *ret));
    return NULL;
}

struct error *stack_parser_frame(struct stack_parser *parser, struct span text, uint32_t *ret)
{
    return find_frame(parser, text, digest_of(text), ret);
}

static struct error *split(struct stack_parser *parser, const struct line_reader *lines,
                           struct span text)
{
    parser->texts.count = 0;
    shortcuts_begin(&parser->shortcuts);
    const char *stride = text.start;
    for (bool more = !span_is_empty(text); more;) {
        if (parser->texts.count == MAX_STACK_DEPTH)
            return line_reader_too_deep(lines);
        struct span frame = span_take_until(&text, ';');
        more = frame.end != text.end;
        TRY_ALLOC(vec_push(&parser->texts, frame));
        if (parser->texts.count % SHORTCUT_STRIDE == 0) {
            TRY(shortcuts_spell(&parser->shortcuts, stride, frame.end - stride));
            stride = text.start;
        }
    }
    return NULL;
}

struct error *stack_parser_stack(struct stack_parser *parser, const struct line_reader *lines,
                                 struct span text, uint32_t *ret)
{
    TRY(split(parser, lines, text));
    size_t known = shortcuts_find(&parser->shortcuts, ret), depth = parser->texts.count;
    TRY_ALLOC(vec_reserve(&parser->digests, depth));
    for (size_t i = known; i < depth; i++) {
        parser->digests.items[i] = digest_of(parser->texts.items[i]);
        digest_map_prefetch(&parser->frames, parser->digests.items[i]);
    }
    for (size_t i = known; i < depth; i++) {
        uint32_t frame;
        TRY(find_frame(parser, parser->texts.items[i], parser->digests.items[i], &frame));
        TRY(profile_add_stack(parser->profile, *ret, frame, ret));
        TRY(shortcuts_learn(&parser->shortcuts, i + 1, *ret));
    }
    return NULL;
}
