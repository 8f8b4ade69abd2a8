/* How each kind of frame is spelled, for those who write names and those who read them back. */
#pragma once

#include "model/profile.h"

struct frame_kind_spelling {
    const char *name, *suffix;
    /* A function of a script is known by its file too: `name (file)_[p]`. */
    bool shows_file;
};

extern const struct frame_kind_spelling frame_kinds[FRAME_KIND_COUNT];

/* Stands for an empty stack in formats whose readers would drop a sample without frames. */
#define NO_STACK_FRAME "[no stack]"
