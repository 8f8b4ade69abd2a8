/* Takes a perf.data apart into its records, unpacks those of `perf record -z`, and hands the
 * kernel's on in order of time. */
#pragma once

#include "codec/stream.h"
#include "import/perf_data_header.h"
#include "model/run_info.h"

/* Embedded, as the first member, in whatever takes records. */
struct perf_record_sink {
    /* `record` is whole and aligned, and comes from the event with that index. It is valid only
     * during the call. */
    struct error *(*take)(struct perf_record_sink *sink, uint32_t event,
                          const struct perf_event_header *record);
    /* Records that made no sense. The sink adds those that it finds so. */
    uint64_t unreadable;
};

/* Reads either form from the start of `stream`. `header` is empty, and is filled before the
 * records that depend on it are handed on. What was cut or damaged is a warning in `run`. */
MUST_USE struct error *perf_records_read(struct stream *stream, struct perf_header_info *header,
                                         struct run_info *run, struct perf_record_sink *sink);
