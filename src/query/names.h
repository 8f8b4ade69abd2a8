/* What frames are called in every view: `name`, `name_[i]`, `name (file.py)_[p]`, and with lines
 * `name (file.c:12)`. Frames that look alike share a name id. */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

/* What a view may show for a frame whose name is empty, and for a sample without frames. */
#define UNNAMED_FUNCTION "[unknown]"

/* A zeroed one is empty. */
struct frame_names {
    /* By name id. Any bytes at all: whoever shows one makes it safe. */
    struct intern_table texts;
    /* By frame: its name id. */
    VEC(uint32_t) of_frame;
    /* By name id: the first frame of that name, for its kind, file and binary. */
    VEC(uint32_t) first_frame;
};

/* Names every frame that the profile has now. */
MUST_USE struct error *frame_names_init(struct frame_names *names, const struct profile *profile,
                                        bool lines);
void frame_names_deinit(struct frame_names *names);

static inline uint32_t frame_name_id(const struct frame_names *names, uint32_t frame)
{
    return names->of_frame.items[frame];
}

static inline const char *frame_name_text(const struct frame_names *names, uint32_t name_id)
{
    return intern_get(&names->texts, name_id);
}

static inline uint32_t frame_name_count(const struct frame_names *names)
{
    return intern_count(&names->texts);
}

/* "native", "inlined", "kernel" and so on. */
const char *frame_kind_name(enum frame_kind kind);

/* Appends the name of one frame, for a caller that cannot wait until the profile is complete. */
void frame_append_name(const struct profile *profile, struct frame frame, bool lines,
                       struct buffer *out);

/* Where a name's code is. A field in which the name's frames differ is 0. */
struct name_origin {
    uint32_t binary, file; /* strings */
    uint32_t line;
    enum frame_kind kind;
};

/* An array by name id, for free(). NULL when memory runs out. */
struct name_origin *frame_name_origins(const struct frame_names *names,
                                       const struct profile *profile);
