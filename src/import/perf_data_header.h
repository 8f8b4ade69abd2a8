/* What a perf.data says about itself: its events, its machine and the build ids of its binaries.
 * The file form has that before and after its records, the pipe form among them. */
#pragma once

#include <linux/perf_event.h>

#include "base/intern.h"
#include "base/map.h"
#include "elf/image.h"

#define PERF_DATA_MAGIC "PERFILE2"
#define PERF_PIPE_HEADER_BYTES 16

/* The records that perf adds to the kernel's. */
enum {
    PERF_TOOL_ATTR = 64,
    PERF_TOOL_TRACING_DATA = 66,
    PERF_TOOL_BUILD_ID = 67,
    PERF_TOOL_FINISHED_ROUND = 68,
    PERF_TOOL_AUXTRACE = 71,
    PERF_TOOL_EVENT_UPDATE = 78,
    PERF_TOOL_FEATURE = 80,
    PERF_TOOL_COMPRESSED = 81,
    PERF_TOOL_COMPRESSED2 = 83,
};

/* A zeroed one with a `name` is empty. */
struct perf_header_info {
    /* What to call the input in a message. */
    const char *name;
    /* Both by event. */
    VEC(struct perf_event_attr) attrs;
    VEC(const char *) event_names;
    /* Each NULL if it is not known. */
    const char *host, *release, *command;
    bool has_wall_clock;
    int64_t wall_offset_ns;
    /* Where the records are. The size is UINT64_MAX if they go on to the end of the input. */
    uint64_t data_offset, data_size;
    /* perf never came to complete the file. */
    bool unfinished;
    /* Some of what follows the records is missing or damaged. */
    bool lacks_features;

    /* Private. */
    struct map event_by_id;
    struct intern_table paths;
    VEC(struct build_id) build_ids;
    struct arena strings;
};

void perf_header_deinit(struct perf_header_info *header);

/* These two refuse a file of a kind that cannot be read. The first is for the file form; the second
 * takes any record of perf's own, without its perf_event_header. */
MUST_USE struct error *perf_header_read_file(struct perf_header_info *header, int fd);
MUST_USE struct error *perf_header_take_record(struct perf_header_info *header, uint32_t type,
                                               uint16_t misc, struct cursor body);

/* The index of the event that a record's id belongs to, or MAP_ABSENT. */
uint32_t perf_header_find_event(const struct perf_header_info *header, uint64_t id);

/* Of size 0 if the file gives none for that path, or several. */
struct build_id perf_header_build_id(const struct perf_header_info *header, const char *path);
