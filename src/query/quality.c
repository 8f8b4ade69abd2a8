#include "query/quality.h"

#include <math.h>

#include "model/sample.h"
#include "query/amount.h"

static double ratio(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : NAN;
}

struct quality quality_of(const struct run_info *run)
{
    const uint64_t *counters = run->quality;
    uint64_t samples = counters[QUALITY_SAMPLES], lost = counters[QUALITY_LOST_SAMPLES];
    uint64_t sampled_ns = counters[QUALITY_SAMPLED_CPU_NS];
    uint64_t unsampled_ns = counters[QUALITY_UNSAMPLED_CPU_NS];
    /* A counter at 0 is a figure only if something has counted: a recorder, or for samples an
     * importer that walks stacks. Sampling on an event leaves CPU time uncounted. */
    bool recorded = run_info_fact(run, FACT_ENGINE);
    bool counted = recorded || samples;
    bool timed = sampled_ns || unsampled_ns;
    return (struct quality){
        .rate_hz = ratio(samples, sampled_ns) * 1e9,
        .complete_stacks =
            ratio(counters[QUALITY_COMPLETE_SAMPLES], samples - counters[QUALITY_UNJUDGED_SAMPLES]),
        .unnamed_frames = ratio(counters[QUALITY_UNNAMED_FRAMES], counters[QUALITY_FRAMES]),
        .samples = counted ? (double)samples : NAN,
        .lost_samples = counted || lost ? (double)lost : NAN,
        .unsampled_cpu_ns = timed ? (double)unsampled_ns : NAN,
    };
}

void quality_describe(const struct run_info *run, struct buffer *out)
{
    struct quality quality = quality_of(run);
    size_t start = out->size;
    if (!isnan(quality.samples))
        buffer_printf(out, "%s sample%s", amount_readable(quality.samples, UNIT_COUNT).text,
                      quality.samples == 1 ? "" : "s");
    if (quality.rate_hz > 0)
        buffer_printf(out, " at %.*f Hz", quality.rate_hz < 10, quality.rate_hz);
    /* Rounded down, so that 100% means all. */
    if (!isnan(quality.complete_stacks))
        buffer_printf(out, ", %g%% complete stacks",
                      floor(quality.complete_stacks * 1000 + 1e-9) / 10);
    if (!isnan(quality.lost_samples))
        buffer_printf(out, "%s%s lost", out->size > start ? ", " : "",
                      quality.lost_samples > 0
                          ? amount_readable(quality.lost_samples, UNIT_COUNT).text
                          : "none");
    if (quality.unsampled_cpu_ns > 0)
        buffer_printf(out, "%s%s unsampled", out->size > start ? ", " : "",
                      amount_readable(quality.unsampled_cpu_ns, UNIT_NANOSECONDS).text);
}

void quality_write_json(const struct run_info *run, struct json_writer *json)
{
    struct quality quality = quality_of(run);
    json_begin_object(json, "quality");
    json_put_number(json, "rate_hz", round(quality.rate_hz * 100) / 100);
    json_put_number(json, "complete_stacks", quality.complete_stacks);
    json_put_number(json, "unnamed_frames", quality.unnamed_frames);
    json_put_number(json, "lost_samples", quality.lost_samples);
    json_put_number(json, "unsampled_cpu_ns", quality.unsampled_cpu_ns);
    json_put_number(json, "samples", quality.samples);
    json_end_object(json);
    json_begin_array(json, "warnings");
    VEC_FOREACH (warning, &run->warnings)
        json_put_string(json, NULL, *warning);
    json_end_array(json);
}
