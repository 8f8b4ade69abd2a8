#include "source/capture.h"

#include "base/macros.h"

void capture_read_sample(struct cursor *bytes, struct sample_record *ret_record, struct event *ret)
{
    cursor_copy(bytes, sizeof(*ret_record), ret_record);
    copy_name(ret->name, ret_record->thread_name);
    ret->stack = (struct sampled_stack){.snapshot.registers = ret_record->registers,
                                        .could_copy_more = ret_record->flags & SAMPLE_END_UNKNOWN};
    for (size_t i = 0; i < ARRAY_SIZE(ret_record->extents); i++) {
        struct stack_extent extent = ret_record->extents[i];
        ret->stack.snapshot.stacks[i] =
            (struct stack_copy){extent.address, extent.size, cursor_bytes(bytes, extent.size)};
    }
    ret->stack.scripts =
        (struct script_source){SCRIPTS_AT_RECORD, ret->tid,
                               cursor_bytes(bytes, ret_record->walk_bytes), ret_record->walk_bytes};
}

void capture_read(struct cursor *bytes, struct event *ret)
{
    struct sample_record record;
    capture_read_sample(bytes, &record, ret);
    ret->stack.from_hook = true;
}
