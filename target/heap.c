#include "heap.h"

#include <pthread.h>
#include <unistd.h>

#include "allocator.h"
#include "capture.h"
#include "modules.h"
#include "objects.h"
#include "records.h"
#include "scripts.h"
#include "trace.h"

enum {
    SENT_BITS = 16,
    /* A deeper stack is copied instead. */
    MAX_TRACE_DEPTH = 1 << 14,
};

/* Fingerprints of stacks that the recorder has. One that is pushed out is sent again. */
static _Atomic uint64_t sent[1 << SENT_BITS];

static bool is_hooked;

/* As they were at the start: a program may assign to `stdin` and `stdout`. */
static const FILE *standard_input, *standard_output;

static bool write_allocation(const struct thread_facts *thread, const struct trace_start *start,
                             struct trace trace, struct heap_block block)
{
    _Atomic uint64_t *slot = &sent[trace.fingerprint >> (64 - SENT_BITS)];
    size_t depth = *slot == trace.fingerprint ? 0 : trace.depth;
    if (depth)
        modules_report_changes(thread->tid);
    size_t size = sizeof(struct allocation_record) + depth * sizeof(uint64_t);
    struct reservation reservation;
    if (!record_reserve(RECORD_ALLOCATION, library.pid, thread->tid, size, &reservation))
        return false;
    struct allocation_record *record = (struct allocation_record *)reservation.header;
    /* A second walk writes straight to the lane, which spares the thread's stack a buffer. */
    bool whole = !depth || trace_walk(start, depth, (uint64_t *)(record + 1), &trace);
    record->block = block;
    record->fingerprint = trace.fingerprint;
    __builtin_memcpy(record->thread_name, thread->name, NAME_BYTES);
    record_commit(&reservation, whole ? size : 0);
    if (depth && whole)
        *slot = trace.fingerprint;
    return whole;
}

void heap_report_allocation(const void *block, size_t size, unsigned widening)
{
    struct thread_facts thread;
    if (!block || !capture_thread(&thread))
        return;
    if (!mark(block)) {
        library.channel->lost_allocations++;
        return;
    }
    struct registers here;
    current_registers(&here);
    struct trace_start start = {here.value[REGISTER_PC], here.value[REGISTER_SP],
                                here.value[REGISTER_FP], thread.bounds};
    struct heap_block sampled = {(uintptr_t)block, size, widening};
    struct trace trace;
    /* An interpreter's frames are woven with a copy of the stack. */
    if ((!scripts_room() && trace_walk(&start, MAX_TRACE_DEPTH, NULL, &trace) &&
         write_allocation(&thread, &start, trace, sampled)) ||
        capture_record(RECORD_ALLOCATION_SNAPSHOT, &sampled, sizeof(sampled)))
        return;
    unmark(block);
    library.channel->lost_allocations++;
}

void heap_report_change(const void *block, enum heap_change change)
{
    if (change == HEAP_STAYED)
        mark(block);
    else
        unmark(block);
    struct thread_facts thread;
    if (!capture_thread(&thread))
        return;
    struct reservation reservation;
    if (!record_reserve(RECORD_FREE, library.pid, thread.tid, sizeof(struct free_record),
                        &reservation)) {
        library.channel->lost_frees++;
        return;
    }
    struct free_record *record = (struct free_record *)reservation.header;
    *record = (struct free_record){record->header, (uintptr_t)block, change};
    record_commit(&reservation, sizeof(*record));
}

static void report_stage(enum heap_stage stage)
{
    struct thread_facts thread;
    if (capture_thread(&thread))
        report_heap_stage(library.pid, stage);
}

static void in_forked_child(void)
{
    heap_choice_reset();
    report_stage(is_hooked ? HEAP_FORKED : HEAP_UNHOOKED);
}

/* The buffers that the C and C++ libraries keep to the end are no leaks of the program's. They are
 * reported as freed, and stay. */
static void at_very_end(int status, void *unused)
{
    heap_before_free(standard_input->_IO_buf_base);
    heap_before_free(standard_output->_IO_buf_base);
    allocator_dismiss_reserve();
    report_stage(HEAP_EXITING);
}

/* The library is linked to be the first that is initialised, so that it sees what the others'
 * constructors allocate. That is even before libc has set `environ`. */
__attribute__((constructor(101))) static void on_load(int count, char **arguments,
                                                      char **environment)
{
    KEEP_ERRNO;
    if (!environ)
        environ = environment;
    allocator_find();
    bytes_to_point = NO_POINT;
    allocator_probe();
    trace_prepare();
    library_start();
    if (!library_active() || !library.heap_spacing)
        return;
    standard_input = stdin;
    standard_output = stdout;
    /* Handlers run in the child in this order, and at the exit in the reverse. */
    pthread_atfork(NULL, NULL, in_forked_child);
    on_exit(at_very_end, NULL);
    is_hooked = allocator_is_hooked();
    report_stage(is_hooked ? HEAP_EXECUTED : HEAP_UNHOOKED);
    objects_find();
    /* This leaves neither a message for the program to find, nor memory. */
    while (dlerror())
        continue;
    heap_choice_reset();
}
