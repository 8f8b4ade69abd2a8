/* A profile is the dictionary that samples refer to, and what is known of the run. It holds no
 * samples: those stream past (model/sample.h). Everything is interned and known by a dense id, so
 * several inputs read into one profile merge by themselves. In every table, id 0 means "none".
 * Not thread-safe. */
#pragma once

#include <stdint.h>

#include "base/intern.h"
#include "base/map.h"
#include "model/run_info.h"
#include "model/sample.h"

/* The deepest stack that any input or recording may hold, in frames. */
#define MAX_STACK_DEPTH (1 << 20)

/* The names of the FRAME_MARKER functions, which stand right under the process. */
#define MARKER_TRUNCATED "[truncated]"
#define MARKER_UNSAMPLED "[unsampled]"
/* In place of a container. */
#define MARKER_HOST "[host]"

/* Recordings store these numbers: add at the end. */
enum frame_kind {
    FRAME_NATIVE,
    /* Native code without a symbol, called `file+0xSTART`. */
    FRAME_UNNAMED,
    FRAME_INLINED,
    FRAME_KERNEL,
    FRAME_JIT,
    FRAME_GPU,
    FRAME_PYTHON,
    FRAME_RUBY,
    FRAME_PHP,
    /* No code, but a statement about the stack. */
    FRAME_MARKER,
    FRAME_KIND_COUNT,
};

/* A file of code. */
struct binary {
    uint32_t path;     /* string */
    uint32_t build_id; /* string, in lower-case hexadecimal */
};

struct function {
    uint32_t name; /* string, demangled and without a suffix such as "_[k]" */
    uint32_t file; /* string: the source file */
    uint32_t binary;
    uint32_t kind; /* enum frame_kind */
};

struct frame {
    uint32_t function;
    uint32_t line;
};

/* A stack is its innermost frame on top of a shorter stack; `parent` is always the lower id. */
struct stack {
    uint32_t parent;
    uint32_t frame;
};

/* One program run by one process: an exec makes a new one. */
struct process {
    int64_t start_ns;
    uint32_t pid;
    uint32_t exec_count;
    uint32_t name; /* string: the first frame of folded output, unless it is 0 */
    uint32_t reserved;
};

/* A thread under one name: a renamed thread is a new entry with the same `tid`. */
struct thread {
    uint32_t process;
    uint32_t tid;
    uint32_t name; /* string */
};

struct label {
    uint32_t key, value; /* strings */
};

/* Value types count from 0, in order of arrival. The first is the default. */
struct value_type {
    uint32_t name, unit; /* strings */
};

struct profile {
    struct intern_table strings, binaries, functions, frames, processes, threads, label_sets;
    struct intern_table value_types;
    VEC(struct stack) stacks;
    struct map stack_ids;
    struct run_info run;
};

MUST_USE struct error *profile_init(struct profile *profile);
/* Accepts a zeroed profile, and one whose profile_init() failed. */
void profile_deinit(struct profile *profile);

MUST_USE struct error *profile_add_text(struct profile *profile, const char *text, size_t size,
                                        uint32_t *ret);
/* NULL counts as "", which is string 0. */
MUST_USE struct error *profile_add_string(struct profile *profile, const char *text, uint32_t *ret);
MUST_USE struct error *profile_add_stack(struct profile *profile, uint32_t parent, uint32_t frame,
                                         uint32_t *ret);
/* Sorts `labels` in place. */
MUST_USE struct error *profile_add_labels(struct profile *profile, struct label *labels,
                                          size_t count, uint32_t *ret);
MUST_USE struct error *profile_add_value_type(struct profile *profile, const char *name,
                                              const char *unit, uint32_t *ret);
/* The frame of a function that has only a name. */
MUST_USE struct error *profile_add_named_frame(struct profile *profile, const char *name,
                                               enum frame_kind kind, uint32_t *ret);

/* Defines profile_add_NAME(profile, value, &id) and profile_NAME(profile, id). The latter's
 * pointer is valid as long as the profile. */
#define DEFINE_PROFILE_TABLE(name, table)                                                          \
    static inline MUST_USE struct error *profile_add_##name(struct profile *profile,               \
                                                            struct name value, uint32_t *ret)      \
    {                                                                                              \
        return intern(&profile->table, &value, sizeof(value), ret);                                \
    }                                                                                              \
    static inline const struct name *profile_##name(const struct profile *profile, uint32_t id)    \
    {                                                                                              \
        return intern_get(&profile->table, id);                                                    \
    }
DEFINE_PROFILE_TABLE(binary, binaries)
DEFINE_PROFILE_TABLE(function, functions)
DEFINE_PROFILE_TABLE(frame, frames)
DEFINE_PROFILE_TABLE(process, processes)
DEFINE_PROFILE_TABLE(thread, threads)

/* Any bytes at all, with a NUL after them: whoever shows a string makes it safe. */
static inline const char *profile_string(const struct profile *profile, uint32_t id)
{
    return intern_get(&profile->strings, id);
}

static inline struct stack profile_stack(const struct profile *profile, uint32_t id)
{
    return profile->stacks.items[id];
}

static inline const struct value_type *profile_value_type(const struct profile *profile,
                                                          uint32_t id)
{
    return intern_get(&profile->value_types, id);
}

static inline const struct label *profile_labels(const struct profile *profile, uint32_t id,
                                                 size_t *ret_count)
{
    *ret_count = intern_size(&profile->label_sets, id) / sizeof(struct label);
    return intern_get(&profile->label_sets, id);
}

/* The value of a key in a label set, or NULL. */
const char *profile_label(const struct profile *profile, uint32_t labels, const char *key);

/* By the label LABEL_STATE in a label set; STATE_COUNT if that has a value of another's making. */
enum thread_state profile_state(const struct profile *profile, uint32_t labels);
