#include "query/names.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "model/frame_kind.h"

const char *frame_kind_name(enum frame_kind kind)
{
    return frame_kinds[kind].name;
}

void frame_append_name(const struct profile *profile, struct frame frame, bool lines,
                       struct buffer *out)
{
    const struct function *function = profile_function(profile, frame.function);
    const char *file = profile_string(profile, function->file);
    bool shows_file = frame_kinds[function->kind].shows_file;
    buffer_append(out, profile_string(profile, function->name),
                  intern_size(&profile->strings, function->name));
    if (lines && frame.line && *file)
        buffer_printf(out, " (%s:%u)", shows_file ? file : path_base(file), frame.line);
    else if (lines && frame.line)
        buffer_printf(out, ":%u", frame.line);
    else if (shows_file && *file)
        buffer_printf(out, " (%s)", file);
    buffer_append_string(out, frame_kinds[function->kind].suffix);
}

struct error *frame_names_init(struct frame_names *names, const struct profile *profile, bool lines)
{
    *names = (struct frame_names){0};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    TRY_ALLOC(vec_extend_to(&names->of_frame, intern_count(&profile->frames)));
    for (uint32_t frame = 0; frame < names->of_frame.count; frame++) {
        text.size = 0;
        frame_append_name(profile, *profile_frame(profile, frame), lines, &text);
        TRY(intern(&names->texts, text.data, text.size, &names->of_frame.items[frame]));
        if (names->first_frame.count < frame_name_count(names))
            TRY_ALLOC(vec_push(&names->first_frame, frame));
    }
    return buffer_check(&text);
}

void frame_names_deinit(struct frame_names *names)
{
    intern_table_deinit(&names->texts);
    vec_deinit(&names->of_frame);
    vec_deinit(&names->first_frame);
}

struct name_origin *frame_name_origins(const struct frame_names *names,
                                       const struct profile *profile)
{
    struct name_origin *origins = calloc(frame_name_count(names), sizeof(*origins));
    for (uint32_t id = 0; origins && id < names->of_frame.count; id++) {
        const struct frame *frame = profile_frame(profile, id);
        const struct function *function = profile_function(profile, frame->function);
        struct name_origin own = {profile_binary(profile, function->binary)->path, function->file,
                                  frame->line, function->kind};
        struct name_origin *shared = &origins[frame_name_id(names, id)];
        /* A process may be called like one of its functions. */
        if (names->first_frame.items[frame_name_id(names, id)] == id ||
            shared->kind == FRAME_MARKER)
            *shared = own;
        if (own.kind == FRAME_MARKER)
            continue;
        shared->binary = shared->binary == own.binary ? own.binary : 0;
        shared->file = shared->file == own.file ? own.file : 0;
        shared->line = shared->line == own.line ? own.line : 0;
    }
    return origins;
}
