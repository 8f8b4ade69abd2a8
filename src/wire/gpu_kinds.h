/* What a GPU command is, as an adapter reports it and as a recording stores it. */
#pragma once

/* Recordings store these numbers: add at the end. */
enum gpu_command_kind {
    GPU_KERNEL,
    GPU_COPY,
    GPU_FILL,
    /* Maps and unmaps. */
    GPU_MAP,
    /* Barriers and markers. */
    GPU_BARRIER,
    GPU_OTHER,
    GPU_COMMAND_KIND_COUNT,
};

enum gpu_command_flag {
    /* It was launched to wait for an event that was not known to be complete. */
    GPU_DEPENDS = 1,
    /* The runtime calls its first stage "appended", not "queued". */
    GPU_APPENDED = 2,
    /* The runtime does not say when it was queued and submitted: `call_ns` is the whole wait. */
    GPU_NO_STAGES = 4,
    /* It did not finish, or its times make no sense. The item has the time of its call, and no
     * duration. */
    GPU_NO_TIMES = 8,
};
