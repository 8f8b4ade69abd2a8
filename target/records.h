/* Writes records to the channel. All of it is safe in a signal handler, and leaves errno alone. */
#pragma once

#include <sys/prctl.h>

#include "library.h"
#include "wire/heap.h"

/* Not in a signal handler. */
void records_start(void);

/* On the recording's clock. */
int64_t records_now_ns(void);

struct reservation {
    struct record_header *header;
    uint32_t lane, offset;
};

/* Takes a lane with room for `size` bytes and fills in the header; false if there is none.
 * record_commit() must follow. */
bool record_reserve(enum record_kind kind, uint32_t pid, uint32_t tid, size_t size,
                    struct reservation *ret);

/* `size` is at most what was reserved; 0 withdraws the record. */
void record_commit(const struct reservation *reservation, size_t size);

/* How many lanes in a row, from the thread's first choice on, are nearly full. */
uint32_t records_full_lanes(uint32_t tid);

/* Gives their address space back, once the library has stopped. */
void records_unmap_lanes(void);
/* In a forked child, which has none of the other threads. */
void records_forget_writers(void);

void report_process(enum record_kind kind, uint32_t pid, struct process_record record);

/* Nothing for a `pid` of 0, or without --alloc. */
void report_heap_stage(uint32_t pid, enum heap_stage stage);

/* Tells of the calling thread, if the recorder wants that. */
void report_thread(enum record_kind kind, uint32_t pid);

/* Tells how much CPU time the calling process has used so far. */
void report_cpu(void);

static inline void read_task_name(char ret[NAME_BYTES])
{
    ret[0] = '\0';
    raw_syscall(SYS_prctl, PR_GET_NAME, ret);
}
