/* Turns addresses into a profile's frames, each address once. Not thread-safe, but for the two
 * functions that say so. The modules that it has seen must outlive it. */
#pragma once

#include <string.h>

#include "elf/module.h"
#include "model/profile.h"

#define SCRIPT_UNREADABLE "[unreadable]"
#define SCRIPT_COLLECTOR "[garbage collection]"

/* A frame of an interpreter, which the runtime has named. It must outlive the namer. */
struct script_frame {
    const char *name, *file;
    uint32_t line, kind;
};

static inline bool script_frame_is_unreadable(const struct script_frame *frame)
{
    return !*frame->file && !strcmp(frame->name, SCRIPT_UNREADABLE);
}

/* A stack as addresses, both parts from the leaf outwards. A user frame without a module is the
 * address of a struct script_frame. */
struct raw_stack {
    const struct code_address *user;
    size_t user_depth;
    const uint64_t *kernel;
    size_t kernel_depth;
    /* The user part does not reach its root. */
    bool truncated;
    /* It ends in a call of malloc(). An operator new that made the call is left out. */
    bool allocates;
    /* It was taken at the scheduler's tracepoint. The frames of the taking are left out. */
    bool is_at_switch;
    /* Its thread waits for an interpreter's lock. */
    bool awaits_lock;
    /* Its interpreter's frames were read after the sample. */
    bool is_approximate;
    /* It is in an interpreter whose plan its source did not have yet. */
    bool came_before_plan;
};

struct namer;

/* `profile` must outlive the namer, which adds warnings and quality counters to its run too.
 * `this_kernel` says that kernel addresses are those of the kernel that is running now. */
MUST_USE struct error *namer_create(struct profile *profile, bool this_kernel, struct namer **ret);
void namer_destroy(struct namer *namer);
DEFINE_CLEANUP(struct namer *, namer_destroy)

/* Without `this_kernel` it is empty, and the caller may fill it. A name that has been in it must
 * stay where it is for as long as frames are named. */
struct kernel_symbols *namer_kernel_symbols(struct namer *namer);

/* Gives the frames, outermost first, valid until the next call. `samples` is how many samples had
 * this stack, for the quality counters. */
MUST_USE struct error *namer_name_stack(struct namer *namer, const struct raw_stack *stack,
                                        uint64_t samples, const uint32_t **ret_frames,
                                        size_t *ret_depth);

/* Frees what it knows of a module that no further stack will have. */
void namer_forget(struct namer *namer, const struct module *module);

/* Any thread may call these. The first gives the file whose names are being loaded, or NULL. */
const char *namer_busy_with(const struct namer *namer);
void namer_cancel_downloads(struct namer *namer);
