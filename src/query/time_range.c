#include "query/time_range.h"

#include <inttypes.h>
#include <math.h>

#include "base/cleanup.h"
#include "base/macros.h"
#include "model/heap.h"
#include "query/amount.h"

struct gate {
    struct sample_sink sink, *next;
    int64_t from_ns, to_ns;
    uint64_t kept, timeless;
    VEC(struct sample_value) values;
};

static struct error *parse_end(const char *option, const char *text, struct moment *ret)
{
    if (!text || moment_parse(text, ret))
        return NULL;
    return error_usage("--%s takes an offset from the start (2.5s), one from the end (-1h), an "
                       "ISO time (2024-05-01T12:30:00Z) or peak, not '%s'",
                       option, text);
}

struct error *time_range_init(struct time_range *range, const char *from, const char *to)
{
    *range = (struct time_range){.from_text = from, .to_text = to, .to = {BEFORE_END, 0}};
    sample_log_init(&range->log);
    TRY(parse_end("from", from, &range->from));
    TRY(parse_end("to", to, &range->to));
    int order = COMPARE(range->from.ns, range->to.ns) * (range->to.origin == BEFORE_END ? -1 : 1);
    if (from && to && range->from.origin == range->to.origin && order >= 0)
        return error_usage("--from %s is not before --to %s", from, to);
    return NULL;
}

void time_range_deinit(struct time_range *range)
{
    sample_log_deinit(&range->log);
}

/* Rounding at each cut, not of each part, makes the parts of a sample add up to the whole. */
static double amount_before(const struct sample *sample, double amount, int64_t time_ns)
{
    return rint(amount * ((double)(time_ns - sample->time_ns) / (double)sample->duration_ns));
}

static struct error *take_part(struct gate *gate, const struct sample *sample, int64_t from_ns,
                               int64_t to_ns)
{
    gate->values.count = 0;
    for (uint32_t i = 0; i < sample->value_count; i++) {
        struct sample_value value = sample->values[i];
        value.amount = amount_before(sample, value.amount, to_ns) -
                       amount_before(sample, value.amount, from_ns);
        TRY_ALLOC(vec_push(&gate->values, value));
    }
    struct sample part = *sample;
    part.time_ns = from_ns;
    part.duration_ns = to_ns - from_ns;
    part.values = gate->values.items;
    return gate->next->take(gate->next, &part);
}

static bool overlaps(const struct gate *gate, int64_t time_ns, int64_t duration_ns)
{
    return MAX(time_ns, gate->from_ns) < MIN(time_ns + MAX(duration_ns, 1), gate->to_ns);
}

static struct error *take(struct sample_sink *sink, const struct sample *sample)
{
    struct gate *gate = (struct gate *)sink;
    gate->timeless += sample->time_ns == SAMPLE_NO_TIME;
    int64_t start_ns = sample->time_ns, end_ns = start_ns + sample->duration_ns;
    /* What a sample takes back must be in the range too. */
    if (!overlaps(gate, start_ns, sample->duration_ns) || end_ns < gate->from_ns)
        return NULL;
    gate->kept++;
    if (start_ns < gate->from_ns || end_ns > gate->to_ns)
        return take_part(gate, sample, MAX(start_ns, gate->from_ns), MIN(end_ns, gate->to_ns));
    return gate->next->take(gate->next, sample);
}

/* An item is never cut. */
static struct error *take_item(struct sample_sink *sink, const struct item *item)
{
    struct gate *gate = (struct gate *)sink;
    bool is_kept =
        ITEM_BIT(item->kind) & TIMELESS_ITEMS || overlaps(gate, item->time_ns, item->duration_ns);
    return is_kept ? sink_offer_item(gate->next, item) : NULL;
}

static void gate_deinit(struct gate *gate)
{
    vec_deinit(&gate->values);
}

static struct error *warn_of_empty_range(const struct time_range *range, struct run_info *run)
{
    struct moment epoch = {SINCE_1970, 0};
    int64_t start_ns;
    bool dated = run->has_wall_clock &&
                 !__builtin_sub_overflow(run->start_ns, moment_resolve(epoch, run), &start_ns);
    return run_info_warn(
        run, "no sample lies between %s and %s: the run lasts %s%s%s.",
        range->from_text ? range->from_text : "the start",
        range->to_text ? range->to_text : "the end",
        amount_readable((double)run->end_ns - (double)run->start_ns, UNIT_NANOSECONDS).text,
        dated ? " from " : "", dated ? iso_time(start_ns).text : "");
}

struct error *time_range_finish(struct time_range *range, struct run_info *run,
                                struct sample_sink *next)
{
    if ((range->from.origin == SINCE_1970 || range->to.origin == SINCE_1970) &&
        !run->has_wall_clock)
        return error_new("the input does not say at what time of day it was taken: give --from "
                         "and --to as offsets, such as 2.5s or -10s");
    if ((range->from.origin == AT_HEAP_PEAK || range->to.origin == AT_HEAP_PEAK) &&
        !run_info_heap_peak(run, &(struct heap_peak){0}))
        return error_new("the input has no peak of the live heap: that takes "
                         "'record --alloc', and a sampled allocation");
    CLEANUP(gate_deinit)
    struct gate gate = {
        .sink = {take, take_item, next->item_kinds},
        .next = next,
        .from_ns = moment_resolve(range->from, run),
        .to_ns = moment_resolve(range->to, run),
    };
    /* The range leaves out its end, but a sample at the very end of the run must be reachable. */
    if (gate.to_ns == run->end_ns && range->to.origin == BEFORE_END)
        gate.to_ns = INT64_MAX;
    TRY(sample_log_replay(&range->log, &gate.sink));

    if (gate.timeless)
        TRY(run_info_warn(run, "--from and --to left out %" PRIu64 " samples that have no time.",
                          gate.timeless));
    if (range->log.count && !gate.kept)
        TRY(warn_of_empty_range(range, run));
    run->start_ns = MIN(MAX(run->start_ns, gate.from_ns), run->end_ns);
    run->end_ns = MAX(MIN(run->end_ns, gate.to_ns), run->start_ns);
    sample_log_deinit(&range->log);
    return NULL;
}
