/* Joins the frames of an interpreter with the native frames of the same moment.
 *
 * The interpreter's frames come in runs, one for each call of its evaluation loop. A run belongs
 * right under that call: to the native frame that holds its anchor, or, where the interpreter
 * leaves no anchors, to the loop's frame that has the same place in the count. */
#pragma once

#include "runtime/interpreter.h"
#include "unwind/unwinder.h"

enum weave_manner {
    /* The interpreter's own native frames make way. */
    WEAVE_REPLACING,
    WEAVE_KEEPING,
    /* The walk is of a later moment. Of the native frames only the root stays. */
    WEAVE_APART,
};

/* A zeroed one is ready. */
struct weaver {
    struct script_frames names;
    /* Of the last weave(). */
    bool had_unreadable, was_too_deep;
    /* Private. */
    VEC(struct walk_frame) frames;
    VEC(struct code_address) woven;
    id_list loops;
};

void weaver_deinit(struct weaver *weaver);

/* `walk` is as in walk/walk.h, and untrusted. `stack` holds the end of `chain`; unless the walk has
 * no frames or is by another plan, it is changed, and then valid until the next call. */
MUST_USE struct error *weave(struct weaver *weaver, struct interpreter *interpreter,
                             struct task task, struct cursor walk, const struct call_chain *chain,
                             enum weave_manner manner, struct raw_stack *stack, bool *ret_woven);
