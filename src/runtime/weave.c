#include "runtime/weave.h"

#include "base/macros.h"
#include "wire/channel.h"

/* Frames count from the leaf, here as everywhere in this file. */
struct loom {
    struct weaver *weaver;
    struct interpreter *interpreter;
    enum weave_manner manner;
    struct function_sources sources;
    uint32_t flags;
    const struct code_address *native;
    /* NULL if they are not known. */
    const uint64_t *sps;
    size_t depth;
    /* How many native frames have been dealt with. */
    size_t done;
    /* The loop's frame for the next run; it is negative while there are runs to spare. */
    ptrdiff_t next_loop;
    /* The native frames end in the interpreter, at a fiber's start or in code from a JIT, and its
     * own frames tell the rest. */
    bool is_rootless;
};

void weaver_deinit(struct weaver *weaver)
{
    script_frames_deinit(&weaver->names);
    vec_deinit(&weaver->frames);
    vec_deinit(&weaver->woven);
    vec_deinit(&weaver->loops);
}

static struct error *add_script_frame(struct loom *loom, const struct script_frame *frame)
{
    TRY_ALLOC(!frame ||
              vec_push(&loom->weaver->woven, (struct code_address){NULL, (uintptr_t)frame}));
    return NULL;
}

/* The root stays in any case: it shows that the stack is whole. */
static struct error *add_native_frames(struct loom *loom, size_t end)
{
    for (; loom->done < end; loom->done++) {
        bool makes_way = false;
        if (loom->manner != WEAVE_KEEPING && loom->done + !loom->is_rootless < loom->depth)
            TRY(interpreter_owns(loom->interpreter, loom->native[loom->done], &makes_way));
        TRY_ALLOC(makes_way || vec_push(&loom->weaver->woven, loom->native[loom->done]));
    }
    return NULL;
}

/* Code from a JIT stands for the loop that has entered it, where the unwinding has missed that. */
static bool runs_frames(const struct loom *loom, size_t index)
{
    const struct code_address *code = &loom->native[index];
    if (!interpreter_has_made(loom->interpreter, *code))
        return interpreter_loop_has(loom->interpreter, *code);
    return index + 1 == loom->depth || !(interpreter_has_made(loom->interpreter, code[1]) ||
                                         interpreter_loop_has(loom->interpreter, code[1]));
}

/* A loop that is being entered or left has no run, or a run no loop, and that is at the leaf. So
 * the two are counted off from the root, if both reach it. */
static struct error *pair_loops_with_runs(struct loom *loom, enum chain_end end)
{
    struct weaver *weaver = loom->weaver;
    weaver->loops.count = 0;
    for (size_t i = 0; i < loom->depth; i++) {
        if (runs_frames(loom, i))
            TRY_ALLOC(vec_push(&weaver->loops, i));
    }
    ptrdiff_t runs = 0;
    for (size_t i = 0; i < weaver->frames.count; i++)
        runs += weaver->frames.items[i].flags & WALK_FRAME_ENTRY;
    const struct interpreter *interpreter = loom->interpreter;
    bool walk_is_whole = !(loom->flags & WALK_CUT);
    bool is_stuck = loom->depth && (end == CHAIN_NO_RULE || end == CHAIN_UNMAPPED);
    bool is_on_fiber = is_stuck && runs && (ptrdiff_t)weaver->loops.count >= runs &&
                       interpreter->runtime->hides_root &&
                       loom->native[loom->depth - 1].module == interpreter->mapping.module;
    bool is_in_jit = interpreter_chain_ends_in_jit(interpreter, loom->native, loom->depth, end);
    loom->is_rootless =
        walk_is_whole && (is_on_fiber || (is_in_jit && loom->manner != WEAVE_KEEPING));
    bool both_are_whole = walk_is_whole && (end == CHAIN_COMPLETE || is_on_fiber);
    loom->next_loop = both_are_whole ? (ptrdiff_t)weaver->loops.count - runs : 0;
    return NULL;
}

static size_t next_frame_in_module(const struct loom *loom)
{
    size_t index = loom->done;
    while (index < loom->depth && loom->native[index].module != loom->interpreter->mapping.module)
        index++;
    return index;
}

/* The native frame that runs the next run; `depth` if that lies beyond the root. */
static size_t place_run(struct loom *loom, const struct walk_frame *outermost)
{
    uint32_t anchor = outermost->anchor;
    const id_list *loops = &loom->weaver->loops;
    ptrdiff_t loop = loom->next_loop++;
    if (loom->manner == WEAVE_APART)
        return loom->done;
    /* No loop on this stack runs it: it is written in C, or has resumed this fiber. */
    if (!(outermost->flags & WALK_FRAME_ENTRY))
        return next_frame_in_module(loom);
    if (!anchor || !loom->sps)
        return loop < 0                      ? next_frame_in_module(loom)
               : (size_t)loop < loops->count ? MAX(loops->items[loop], loom->done)
                                             : loom->depth;
    for (size_t i = loom->done; i + 1 < loom->depth; i++) {
        uint64_t size = loom->sps[i + 1] - loom->sps[i];
        if (size < MAX_STACK_BYTES && anchor - (uint32_t)loom->sps[i] < size)
            return i;
    }
    return loom->depth;
}

static struct error *add_run(struct loom *loom, size_t start, size_t end)
{
    struct weaver *weaver = loom->weaver;
    const struct walk_frame *frames = weaver->frames.items;
    TRY(add_native_frames(loom, place_run(loom, &frames[end - 1])));
    const struct script_frame *named;
    if (!start && loom->flags & WALK_COLLECTS_GARBAGE) {
        TRY(script_frames_add_named(&weaver->names, loom->interpreter->runtime, SCRIPT_COLLECTOR,
                                    &named));
        TRY(add_script_frame(loom, named));
    }
    for (size_t i = start; i < end; i++) {
        TRY(script_frames_add(&weaver->names, loom->interpreter, &loom->sources, &frames[i],
                              &named));
        weaver->had_unreadable |= named && script_frame_is_unreadable(named);
        TRY(add_script_frame(loom, named));
    }
    return NULL;
}

/* Leaves only the frames through which the thread has come into the interpreter. */
static void skip_to_root(struct loom *loom)
{
    for (size_t i = 0; i + 1 < loom->depth; i++) {
        if (loom->native[i].module == loom->interpreter->mapping.module)
            loom->done = i + 1;
    }
}

/* A root that only some stacks can have would split each function in two. */
static bool root_makes_way(const struct loom *loom)
{
    bool makes_way = loom->manner != WEAVE_KEEPING && loom->interpreter->runtime->hides_root;
    for (size_t i = loom->done; makes_way && i < loom->depth; i++)
        makes_way = interpreter_is_started_by(loom->interpreter, loom->native[i]);
    return makes_way;
}

struct error *weave(struct weaver *weaver, struct interpreter *interpreter, struct task task,
                    struct cursor walk, const struct call_chain *chain, enum weave_manner manner,
                    struct raw_stack *stack, bool *ret_woven)
{
    struct walk_head head;
    cursor_copy(&walk, sizeof(head), &head);
    size_t count = weaver->frames.count = MIN(head.frame_count, WALK_MAX_FRAMES);
    TRY_ALLOC(vec_reserve(&weaver->frames, WALK_MAX_FRAMES));
    cursor_copy(&walk, count * sizeof(struct walk_frame), weaver->frames.items);
    weaver->had_unreadable = false;
    weaver->was_too_deep = count == WALK_MAX_FRAMES;
    bool shows_any = false;
    VEC_FOREACH (frame, &weaver->frames)
        shows_any |= !(frame->flags & WALK_FRAME_HIDDEN);
    *ret_woven = !walk.failed && shows_any && head.serial == interpreter->plan.serial;
    if (!*ret_woven)
        return NULL;

    struct loom loom = {weaver,
                        interpreter,
                        manner,
                        {walk, task},
                        head.flags,
                        stack->user,
                        .depth = stack->user_depth};
    if (loom.depth && chain->sps.count == chain->frames.count)
        loom.sps = chain->sps.items + (chain->frames.count - loom.depth);
    TRY(pair_loops_with_runs(&loom, chain->end));
    stack->truncated &= !loom.is_rootless;
    if (manner == WEAVE_APART) {
        skip_to_root(&loom);
        loom.done = stack->truncated || loom.is_rootless ? loom.depth : loom.done;
        stack->kernel_depth = 0;
        stack->truncated = false;
    }
    weaver->woven.count = 0;
    for (size_t start = 0, end = 1; end <= count; end++) {
        if (end == count || weaver->frames.items[end - 1].flags & WALK_FRAME_ENTRY) {
            TRY(add_run(&loom, start, end));
            start = end;
        }
    }
    /* Beyond a cut, the native frames would pass for the callers of the last one. */
    if (head.flags & WALK_CUT)
        stack->truncated = true;
    else if (!root_makes_way(&loom))
        TRY(add_native_frames(&loom, loom.depth));
    stack->user = weaver->woven.items;
    stack->user_depth = weaver->woven.count;
    stack->awaits_lock = head.flags & WALK_AWAITS_LOCK;
    stack->is_approximate = manner == WEAVE_APART;
    return NULL;
}
