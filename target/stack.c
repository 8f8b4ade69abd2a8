#include "stack.h"

#include "safe_read.h"

/* Deeper than this, a stack may be near its limit, or have guard pages in it. */
enum {
    CERTAIN_BYTES = 64 << 10
};

static bool is_within(uint64_t address, const stack_t *stack)
{
    return address - (uintptr_t)stack->ss_sp < stack->ss_size;
}

/* The kernel saved the context of the signal that entered the alternate stack near its top. */
static uint64_t sp_before_signal(const stack_t *stack, uint64_t sp)
{
    uint64_t top = (uintptr_t)stack->ss_sp + stack->ss_size;
    for (uint64_t at = (top - sizeof(ucontext_t)) & ~(uint64_t)7; at >= sp; at -= 8) {
        const ucontext_t *context = (const ucontext_t *)at;
        if (context->uc_stack.ss_sp == stack->ss_sp &&
            context->uc_stack.ss_size == stack->ss_size && !context->uc_link &&
            !is_within(context_sp(context), stack))
            return context_sp(context);
    }
    return 0;
}

static struct stack_extent extent(uint64_t sp, uint64_t size, uint64_t limit)
{
    return (struct stack_extent){sp & ~(uint64_t)7, (size < limit ? size : limit) & ~(uint64_t)7};
}

struct stack_plan stack_plan(const ucontext_t *context, struct stack_bounds bounds)
{
    struct stack_plan plan = {0};
    uint64_t sp = context_sp(context);
    const stack_t *alternate = &context->uc_stack;
    unsigned own = 0;
    if (is_within(sp, alternate)) {
        /* Our own frame is below this, so the red zone is there too. */
        uint64_t start = sp - RED_ZONE_BYTES,
                 top = (uintptr_t)alternate->ss_sp + alternate->ss_size;
        plan.extents[own++] = extent(start, top - start, MAX_STACK_BYTES / 2);
        if (!(sp = sp_before_signal(alternate, sp)))
            return plan;
    }
    uint64_t limit = MAX_STACK_BYTES - plan.extents[0].size;
    if (sp > bounds.low && sp < bounds.high) {
        plan.certain[own] = bounds.high - sp < CERTAIN_BYTES;
        sp -= plan.certain[own] ? RED_ZONE_BYTES : 0;
        plan.extents[own] = extent(sp, bounds.high - sp, limit);
    } else {
        plan.extents[own] = extent(sp, library.channel->unknown_stack_bytes, limit);
        plan.end_unknown = true;
    }
    return plan;
}

struct stack_plan stack_plan_from(uint64_t sp, struct stack_bounds bounds)
{
    bool known = sp > bounds.low && sp < bounds.high;
    uint64_t size = known ? bounds.high - sp : library.channel->unknown_stack_bytes;
    return (struct stack_plan){
        {extent(sp, size, MAX_STACK_BYTES)}, {known && size < CERTAIN_BYTES}, !known};
}

size_t stack_copy(const struct stack_plan *plan, uint32_t tid, struct sample_record *record)
{
    char *to = (char *)(record + 1);
    record->flags |= plan->end_unknown ? SAMPLE_END_UNKNOWN : 0;
    for (unsigned i = 0; i < 2; i++) {
        struct stack_extent part = plan->extents[i];
        if (plan->certain[i])
            copy_bytes(to, (const void *)part.address, part.size);
        else if (part.size)
            part.size = read_memory(tid, part.address, part.size, to);
        if (part.size < plan->extents[i].size)
            record->flags &= ~SAMPLE_END_UNKNOWN;
        record->extents[i] = part;
        to += part.size;
    }
    return to - (char *)record;
}
