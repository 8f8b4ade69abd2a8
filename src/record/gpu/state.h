/* What the files behind gpu.h share. Strings, threads, labels and stacks are the scribe's ids. */
#pragma once

#include "record/gpu/flights.h"
#include "record/gpu/gpu.h"

enum {
    /* Of the whole recording. */
    MAX_GPU_DEVICES = 1024,
    /* Of one process. Launches beyond either are lost, and counted. */
    MAX_GPU_NAMES = 1 << 20,
    MAX_COMMANDS_IN_FLIGHT = 1 << 22,
};

struct gpu_text {
    /* 0 until the process has reported it. */
    uint32_t string;
    /* `[unsampled]`, with this name as its leaf; 0 until it is needed. */
    uint32_t unsampled_stack;
    /* Only while counting. The process owns it. */
    char *text;
};

struct known_device {
    uint32_t runtime, own_number, name;
    uint32_t number;
    /* The last that was written; -1 before the first. */
    int64_t error_ns;
    /* The last labels to which its own was added, and the result. */
    uint32_t plain_labels, labels;
};

/* A device as one process sees it. */
struct device_view {
    uint32_t own_number;
    /* Into `devices`. */
    uint32_t known;
    struct gpu_clock clock;
};

struct gpu_process {
    struct program_identity program;
    bool was_missing;
    /* By the process's own ids. */
    VEC(struct gpu_text) names;
    VEC(struct device_view) views;
    struct map stack_by_site;

    struct gpu_flights flights;
    /* The places of those that have ended, and wait for the next fit of their clock. */
    id_list landed;
    int64_t first_landing_ns;
};

/* What the warnings tell of. */
struct gpu_tally {
    uint64_t calls, launches, kernels;
    uint64_t dropped_calls, dropped_launches;
    uint64_t unfinished, failed, untimed, unstaged;
    uint64_t selected, counted, shared;
    uint64_t problems[GPU_PROBLEM_COUNT];
    int counter_errnum;
};

struct gpu {
    struct collector *collector;
    struct scribe *scribe;
    struct engine *hooks;
    struct gpu_channel *channel;
    int adapters[GPU_RUNTIME_COUNT];
    const struct gpu_plan *plan;
    size_t pass;
    uint32_t counter_names[MAX_GPU_COUNTERS];

    VEC(struct gpu_process) processes;
    struct map process_by_pid;
    VEC(struct known_device) devices;
    struct gpu_attribution attribution;
    uint32_t unsampled_stack, gpu_label;
    int64_t last_call_id;
    int64_t start_ns, looked_ns;
    /* The scribe is too far behind to take more. */
    bool is_crowded;
    struct gpu_tally tally;
};

/* commands.c. Records that make no sense are dropped. */

MUST_USE struct error *gpu_take_call(struct gpu *gpu, struct gpu_process *process,
                                     struct tracked_process *tracked, const struct event *event);
MUST_USE struct error *gpu_take_launch(struct gpu *gpu, struct gpu_process *process,
                                       struct tracked_process *tracked, const struct event *event);
MUST_USE struct error *gpu_take_execution(struct gpu *gpu, struct gpu_process *process,
                                          struct tracked_process *tracked,
                                          const struct event *event);
/* Fits the clocks, and writes the commands that have ended. */
MUST_USE struct error *gpu_write_landed(struct gpu *gpu, struct gpu_process *process);
/* For a process of which no more will be heard. */
MUST_USE struct error *gpu_write_unfinished(struct gpu *gpu, struct gpu_process *process);

/* devices.c */

MUST_USE struct error *gpu_take_device(struct gpu *gpu, struct gpu_process *process,
                                       struct tracked_process *tracked, const struct event *event);
MUST_USE struct error *gpu_device_labels(struct gpu *gpu, struct known_device *device,
                                         uint32_t labels, uint32_t *ret);
/* Writes the device's item, if this is its first command or the error has grown. */
MUST_USE struct error *gpu_note_error(struct gpu *gpu, struct known_device *device, int64_t time_ns,
                                      int64_t error_ns);

/* counts.c */

/* Tells the channel and `counter_names` of the current pass. */
MUST_USE struct error *gpu_arm_counters(struct gpu *gpu);
MUST_USE struct error *gpu_take_counts(struct gpu *gpu, struct gpu_process *process,
                                       struct tracked_process *tracked, const struct event *event);

/* warnings.c */

MUST_USE struct error *gpu_warn(struct gpu *gpu);

/* False if the event's record is shorter than `size`. */
static inline bool gpu_read_record(const struct event *event, size_t size, void *ret)
{
    struct cursor bytes = event->payload;
    cursor_copy(&bytes, size, ret);
    return !bytes.failed;
}

/* NULL if the process has not reported it. */
static inline struct gpu_text *gpu_find_name(const struct gpu_process *process, uint32_t id)
{
    bool known = id < process->names.count && process->names.items[id].string;
    return known ? &process->names.items[id] : NULL;
}

static inline struct known_device *gpu_device_of(const struct gpu *gpu,
                                                 const struct gpu_process *process,
                                                 const struct gpu_flight *flight)
{
    return &gpu->devices.items[process->views.items[flight->view].known];
}
