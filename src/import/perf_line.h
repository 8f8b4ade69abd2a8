/* The syntax of the lines that `perf script` prints. A sample begins with
 *
 *     COMM PID/TID [CPU] MISC DATE TIME: PERIOD EVENT: PAYLOAD ADDRESS SYMBOL (FILE)
 *
 * where any field may be absent, and COMM may hold spaces, digits and colons. With call graphs the
 * last three stand on a line for each frame. Fields are found from TIME or EVENT outwards; where
 * that leaves doubt, the widths to which perf pads its numbers decide. */
#pragma once

#include "import/span.h"

/* What the lines of one file have in common. */
struct perf_layout {
    /* Some sample begins with no id, so a number at the end of a name is part of it. */
    bool lacks_ids;
    /* Frames are padded as perf pads them, so widths can be trusted. */
    bool is_padded;
};

struct perf_header {
    /* Each may be empty. `frame` is "ADDRESS SYMBOL (FILE)". */
    struct span comm, event, frame;
    bool has_id, has_time, has_period;
    uint32_t pid, tid;
    int64_t time_ns;
    uint64_t period;
    /* What follows "PERF_RECORD_" on a line that is no sample. */
    struct span record;
};

struct perf_frame {
    uint64_t address;
    /* Each may be empty. The symbol is without its offset. */
    struct span symbol, file;
    bool is_inlined;
};

struct perf_source_line {
    /* Empty if perf did not know it. */
    struct span file;
    uint32_t line;
    bool is_inlined;
};

/* Any text is a header of some sort: the caller judges by the fields that were found. */
struct perf_header perf_parse_header(struct span line, struct perf_layout layout);

/* Whether the line is a padded COMM and then only ids, a period or an event. With no time and no
 * frame, the padding is all that tells it from a folded stack. */
bool perf_is_bare_header(struct span line);

/* Whether the line is one frame of a call graph. Without its leading tab it can only be taken for
 * one where a frame `is_expected`. */
bool perf_is_frame(struct span line, bool is_expected);
/* Whether its address is padded as by perf. */
bool perf_frame_is_padded(struct span line);
struct perf_frame perf_parse_frame(struct span text);

/* The line that `-F +srcline` adds after a frame. */
bool perf_parse_source_line(struct span line, struct perf_source_line *ret);

/* Source code, registers and instructions, which some fields add on lines of their own. */
bool perf_is_annotation(struct span line);
