/* The recorder's side of one language: it knows the interpreter by its file, makes the plan for its
 * walker (walk/), and turns the walker's frames into names. Each defines a struct runtime. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"
#include "model/profile.h"
#include "walk/walk.h"

enum {
    MAX_SCRIPT_NAME_BYTES = 4096,
    MAX_LINE_TABLE_BYTES = 4 << 20,
};

/* The line from this position on, up to the next row's. 0 is none. */
struct line_start {
    uint32_t position, line;
};

typedef VEC(struct line_start) line_list;

/* What a runtime reads of one function. It comes empty. */
struct function_text {
    /* UTF-8, as far as the program's own are. */
    struct buffer name, file;
    bool has_name, has_lines;
    /* In order of position. */
    line_list lines;
    /* That of a frame that has yet to start, whose position is negative. */
    uint32_t first_line;
    /* No table is needed. */
    bool positions_are_lines;
    /* It is the interpreter's own, and no function of the program. */
    bool is_hidden;
    /* Room to work in. */
    struct buffer bytes;
};

struct interpreter;

struct runtime {
    const char *name;
    /* For messages: "3.8 to 3.14". */
    const char *versions;
    enum frame_kind frame_kind;
    /* A function that every version defines, also those that are not supported. */
    const char *marker;
    /* A file whose name begins so, or with "lib" and so, holds nothing but the interpreter. */
    const char *file_prefix;
    /* In any other file, the interpreter's functions are those that begin so. Ends with NULL. */
    const char *const *symbol_prefixes;
    /* It makes native stacks and code of its own, for fibers and in a JIT, from which no unwinding
     * leads to the thread's root. */
    bool hides_root;

    /* Looks at the file alone: fills in `version`, and what it can of the loops and the plan. False
     * if the version is not supported. */
    bool (*identify)(struct interpreter *interpreter);
    /* Completes the plan from the live process, and checks it there. False if that does not work
     * out, which may only be because the interpreter is starting. `walk` has the thread pointer of
     * one thread, or 0. */
    bool (*probe)(struct interpreter *interpreter, struct walk *walk);
    /* As far as `walk` can read. The caller has checked the fingerprint. */
    struct error *(*describe)(const struct interpreter *interpreter, struct walk *walk,
                              const struct walk_frame *frame, struct function_text *ret);
};

extern const struct runtime python_runtime, ruby_runtime, php_runtime;
