#include "cli/heap_summary.h"

#include <math.h>

#include "cli/summary.h"
#include "model/heap.h"
#include "query/amount.h"

/* Each is NAN if it is not known. */
struct peaks {
    double heap_bytes, heap_offset_ns, resident_bytes;
};

static struct peaks peaks_of(const struct run_info *run, bool from_start)
{
    const char *resident = run_info_fact(run, FACT_RESIDENT_PEAK);
    struct peaks peaks = {NAN, NAN, resident ? strtod(resident, NULL) : NAN};
    struct heap_peak peak;
    if (run_info_heap_peak(run, &peak)) {
        peaks.heap_bytes = (double)peak.bytes;
        peaks.heap_offset_ns = from_start ? (double)peak.time_ns - (double)run->start_ns : NAN;
    }
    return peaks;
}

void describe_peaks(const struct run_info *run, bool from_start, struct buffer *ret)
{
    struct peaks peaks = peaks_of(run, from_start);
    if (isfinite(peaks.heap_bytes))
        buffer_printf(ret, "live heap %s", amount_readable(peaks.heap_bytes, UNIT_BYTES).text);
    if (isfinite(peaks.heap_offset_ns))
        buffer_printf(ret, " at %s", amount_readable(peaks.heap_offset_ns, UNIT_NANOSECONDS).text);
    if (isfinite(peaks.resident_bytes))
        buffer_printf(ret, "%sresident size %s", isfinite(peaks.heap_bytes) ? "; " : "",
                      amount_readable(peaks.resident_bytes, UNIT_BYTES).text);
}

void write_json_peaks(const struct run_info *run, bool from_start, struct json_writer *json)
{
    struct peaks peaks = peaks_of(run, from_start);
    if (isnan(peaks.heap_bytes) && isnan(peaks.resident_bytes))
        return;
    json_begin_object(json, "peaks");
    json_put_number(json, "heap_live_bytes", peaks.heap_bytes);
    json_put_number(json, "heap_live_offset_ns", peaks.heap_offset_ns);
    json_put_number(json, "resident_bytes", peaks.resident_bytes);
    json_end_object(json);
}

static struct amount_text total_of(const struct query *query, const char *name)
{
    uint32_t type;
    if (!query_find_value(query, name, &type))
        return (struct amount_text){"?"};
    return amount_readable(aggregate_total(&query->aggregate, type), query_value_unit(query, type));
}

struct error *print_allocations(struct query *query, size_t limit, FILE *out)
{
    const struct run_info *run = &query->profile.run;
    uint32_t shown = query->value;
    if (query_find_value(query, VALUE_ALLOC_SIZE, &query->value)) {
        fputc('\n', out);
        struct error *error = print_hottest(query, limit, out);
        query->value = shown;
        TRY(error);
        fprintf(out, "\nallocated: %s in %s blocks; not freed: %s in %s\n",
                total_of(query, VALUE_ALLOC_SIZE).text, total_of(query, VALUE_ALLOC_SAMPLES).text,
                total_of(query, VALUE_HEAP_LIVE_SIZE).text,
                total_of(query, VALUE_HEAP_LIVE_SAMPLES).text);
    }
    CLEANUP(buffer_deinit) struct buffer peaks = {0};
    describe_peaks(run, true, &peaks);
    if (peaks.size)
        fprintf(out, "peaks: %s\n", buffer_string(&peaks));
    return buffer_check(&peaks);
}
