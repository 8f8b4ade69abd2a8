/* Finds how much of a stack, as an input spells it, has been seen before.
 *
 * Most of a stack is usually known, but going down the stack table to learn that waits for memory
 * at every frame. So every few frames, the digest of the spelling so far leads straight to the
 * stack. The digests need no memory to compute, and their look-ups wait together. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "import/digest_map.h"

#define SHORTCUT_STRIDE 4

/* A zeroed one is empty. */
struct shortcuts {
    struct digest_map stacks;
    /* Of the stack at hand, one for each whole stride. */
    VEC(struct digest) digests;
};

static inline void shortcuts_deinit(struct shortcuts *shortcuts)
{
    digest_map_deinit(&shortcuts->stacks);
    vec_deinit(&shortcuts->digests);
}

static inline void shortcuts_begin(struct shortcuts *shortcuts)
{
    shortcuts->digests.count = 0;
}

/* Takes the spelling of the next SHORTCUT_STRIDE frames, from the outermost on. */
static inline MUST_USE struct error *shortcuts_spell(struct shortcuts *shortcuts, const void *bytes,
                                                     size_t size)
{
    size_t count = shortcuts->digests.count;
    struct digest digest = digest_extend(
        count ? shortcuts->digests.items[count - 1] : (struct digest){0}, bytes, size);
    digest_map_prefetch(&shortcuts->stacks, digest);
    TRY_ALLOC(vec_push(&shortcuts->digests, digest));
    return NULL;
}

/* How many of the frames spelled are known, and their stack. */
static inline size_t shortcuts_find(const struct shortcuts *shortcuts, uint32_t *ret_stack)
{
    for (size_t count = shortcuts->digests.count; count; count--) {
        *ret_stack = digest_map_get(&shortcuts->stacks, shortcuts->digests.items[count - 1]);
        if (*ret_stack != MAP_ABSENT)
            return count * SHORTCUT_STRIDE;
    }
    *ret_stack = 0;
    return 0;
}

/* Call it with the stack of each greater `depth` in turn. */
static inline MUST_USE struct error *shortcuts_learn(struct shortcuts *shortcuts, size_t depth,
                                                     uint32_t stack)
{
    TRY_ALLOC(depth % SHORTCUT_STRIDE ||
              digest_map_add(&shortcuts->stacks,
                             shortcuts->digests.items[depth / SHORTCUT_STRIDE - 1], stack));
    return NULL;
}
