#include "capture.h"

#include <sys/mman.h>

#include "modules.h"
#include "records.h"
#include "scripts.h"

/* A page that reads as zeros in any child with its own memory, however it was made. */
static bool *is_announced;

void capture_start(void)
{
    if (!is_announced) {
        long page = raw_syscall(SYS_mmap, 0, PAGE_BYTES, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page < 0)
            return;
        raw_syscall(SYS_madvise, page, PAGE_BYTES, MADV_WIPEONFORK);
        is_announced = (bool *)page;
    }
    *is_announced = true;
}

bool capture_thread(struct thread_facts *ret)
{
    if (!is_announced || !*is_announced || !library_active())
        return false;
    sampler_describe_thread(ret);
    return true;
}

bool capture_record(enum record_kind kind, const void *payload, size_t size)
{
    struct thread_facts thread;
    if (!capture_thread(&thread))
        return false;
    modules_report_changes(thread.tid);

    /* This frame stays as it is until the copy is made, and the recorder leaves it out. */
    struct registers registers;
    current_registers(&registers);
    struct stack_plan plan = stack_plan_from(registers.value[REGISTER_SP], thread.bounds);
    size_t walk_room = scripts_room();
    struct reservation reservation;
    if (!record_reserve(kind, library.pid, thread.tid,
                        sizeof(struct sample_record) + plan.extents[0].size + walk_room + size,
                        &reservation))
        return false;
    struct sample_record *record = (struct sample_record *)reservation.header;
    record->cpu_ns = 0;
    record->flags = 0;
    record->registers = registers;
    copy_bytes(record->thread_name, thread.name, NAME_BYTES);
    size_t used = stack_copy(&plan, thread.tid, record);
    size_t walked =
        walk_room
            ? scripts_walk(thread.tid, current_thread_pointer(), 0, (char *)record + used).bytes
            : 0;
    record->walk_bytes = walked;
    used += walked;
    copy_bytes((char *)record + used, payload, size);
    record_commit(&reservation, used + size);
    return true;
}
