/* The file that `perf record` writes. Its samples are unwound and named as our own are. */
#include <sys/stat.h>

#include "base/clock.h"
#include "base/macros.h"
#include "import/importer.h"
#include "import/perf_data_origin.h"
#include "import/perf_data_records.h"
#include "import/perf_data_tasks.h"
#include "import/perf_event.h"
#include "track/perf_record.h"

enum {
    /* Newer than the oldest headers that we build with. */
    RECORD_CALLCHAIN_DEFERRED = 22,
    LOST_SAMPLES_WERE_FILTERED = 1 << 15,
    /* No processor keeps more branches. */
    MAX_BRANCHES = 64,
};

struct event_values {
    bool has_types;
    struct perf_event_types types;
};

struct perf_data {
    struct perf_record_sink records;
    struct profile *profile;
    struct sample_sink *sink;
    struct perf_header_info header;
    /* When the input was last written, in nanoseconds since 1970; 0 if unknown. */
    int64_t written_ns;

    struct tracker tracker;
    struct perf_tasks tasks;
    struct namer *namer;
    struct kernel_origin kernel;
    /* The last stack, from its root: the next one mostly begins the same. */
    VEC(uint32_t) prefixes;

    VEC(struct event_values) events;
    /* The counters that samples read, and the last reading of each. */
    struct intern_table counters;
    VEC(uint64_t) readings;
    VEC(struct sample_value) values;
    /* perf reports the same losses in two ways, either of which may miss some. */
    uint64_t lost_in_rings, lost_by_events;
};

static void perf_data_deinit(struct perf_data *data)
{
    namer_destroy(data->namer);
    kernel_origin_deinit(&data->kernel);
    tracker_deinit(&data->tracker);
    perf_tasks_deinit(&data->tasks);
    perf_header_deinit(&data->header);
    intern_table_deinit(&data->counters);
    vec_deinit(&data->prefixes);
    vec_deinit(&data->events);
    vec_deinit(&data->readings);
    vec_deinit(&data->values);
}

static struct error *add_values(struct perf_data *data, uint32_t index, uint64_t period)
{
    TRY_ALLOC(vec_extend_to(&data->events, index + 1));
    struct event_values *event = &data->events.items[index];
    if (!event->has_types)
        TRY(perf_event_add_types(data->profile, data->header.event_names.items[index],
                                 data->header.event_names.items, data->header.event_names.count,
                                 true, &event->types));
    event->has_types = true;
    TRY_ALLOC(vec_push(&data->values, (struct sample_value){event->types.samples, 1}) &&
              vec_push(&data->values, (struct sample_value){event->types.period, (double)period}));
    return NULL;
}

/* With `-e '{a,b}:S'`, a sample reads running totals, and stands for what each has gained. */
static struct error *add_readings(struct perf_data *data, const struct perf_event_attr *attr,
                                  const struct event *event, const struct perf_extras *extras)
{
    for (size_t i = 0; i < extras->reading_count; i++) {
        const uint64_t *reading = extras->readings + i * extras->reading_words;
        uint64_t id = reading[extras->reading_id_word];
        uint64_t key[] = {id, attr->inherit ? event->tid : 0};
        uint32_t counter, index = perf_header_find_event(&data->header, id);
        TRY(intern(&data->counters, key, sizeof(key), &counter));
        TRY_ALLOC(vec_extend_to(&data->readings, counter + 1));
        uint64_t last = data->readings.items[counter];
        data->readings.items[counter] = *reading;
        if (index != MAP_ABSENT && *reading > last)
            TRY(add_values(data, index, *reading - last));
    }
    return NULL;
}

/* With `--call-graph lbr`, the branches are the calls that have not returned. */
static void use_branches(const struct perf_extras *extras, uint64_t addresses[MAX_BRANCHES + 1],
                         struct sampled_stack *stack)
{
    size_t count = MIN(extras->branch_count, MAX_BRANCHES);
    addresses[0] = stack->user_depth ? stack->user[0] : extras->branches[0].to;
    /* One past the start of the call serves as its return address. */
    for (size_t i = 0; i < count; i++)
        addresses[i + 1] = extras->branches[i].from + 1;
    stack->user = addresses;
    stack->user_depth = count + 1;
}

static struct error *name_stack(struct perf_data *data, const struct raw_stack *raw,
                                bool is_unknown, uint32_t *ret)
{
    struct profile *profile = data->profile;
    TRY(perf_origin_name_kernel(&data->kernel, &data->header, raw, &profile->run,
                                namer_kernel_symbols(data->namer)));
    *ret = 0;
    if (is_unknown) {
        uint32_t frame;
        TRY(profile_add_named_frame(profile, "[unknown]", FRAME_UNNAMED, &frame));
        TRY(profile_add_stack(profile, 0, frame, ret));
        profile->run.quality[QUALITY_FRAMES]++;
        profile->run.quality[QUALITY_UNNAMED_FRAMES]++;
    }
    const uint32_t *frames;
    size_t depth;
    TRY(namer_name_stack(data->namer, raw, 1, &frames, &depth));
    TRY_ALLOC(vec_extend_to(&data->prefixes, depth));
    for (size_t i = 0; i < depth; i++) {
        uint32_t *prefix = &data->prefixes.items[i];
        struct stack last = profile_stack(profile, *prefix);
        if (last.parent != *ret || last.frame != frames[i])
            TRY(profile_add_stack(profile, *ret, frames[i], prefix));
        *ret = *prefix;
    }
    return NULL;
}

static struct error *find_stack(struct perf_data *data, const struct perf_event_attr *attr,
                                const struct event *event, const struct perf_extras *extras,
                                uint32_t *ret)
{
    struct sampled_stack stack = event->stack;
    bool is_copied = attr->sample_type & PERF_SAMPLE_STACK_USER;
    uint64_t calls[MAX_BRANCHES + 1];
    if (!is_copied)
        stack.snapshot.registers.valid = 0;
    if (extras->branch_count && (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
        use_branches(extras, calls, &stack);

    struct tracked_process *process;
    struct raw_stack raw;
    enum chain_end end;
    TRY(tracker_apply(&data->tracker, event, &process));
    TRY(tracker_unwind(&data->tracker, process, &stack, &raw, &end));
    if (is_copied)
        return name_stack(data, &raw, !raw.truncated && !raw.user_depth && !raw.kernel_depth, ret);

    /* Frame pointers lead into garbage at the root as anywhere else. A chain is known to be cut
     * only if all of it is code and it is as long as the kernel allows. */
    bool is_unknown = !raw.user_depth && (!raw.kernel_depth || raw.truncated);
    size_t max_depth = attr->sample_max_stack ?: PERF_MAX_STACK_DEPTH;
    raw.truncated = raw.user_depth && raw.user_depth + raw.kernel_depth == max_depth;
    TRY(name_stack(data, &raw, is_unknown, ret));
    data->profile->run.quality[QUALITY_COMPLETE_SAMPLES] -= !raw.truncated;
    data->profile->run.quality[QUALITY_UNJUDGED_SAMPLES]++;
    return NULL;
}

static struct error *take_sample(struct perf_data *data, uint32_t index, const struct event *event,
                                 const struct perf_extras *extras)
{
    const struct perf_event_attr *attr = &data->header.attrs.items[index];
    data->values.count = 0;
    TRY(extras->reading_count ? add_readings(data, attr, event, extras)
                              : add_values(data, index, event->amount));
    if (!data->values.count)
        return NULL;
    struct sample sample = {SAMPLE_NO_TIME, .value_count = data->values.count,
                            .values = data->values.items};
    if (attr->sample_type & PERF_SAMPLE_TIME) {
        sample.time_ns = event->time_ns;
        run_info_cover(&data->profile->run, sample.time_ns, sample.time_ns);
    }
    TRY(perf_tasks_thread(&data->tasks, event, data->profile, &sample.thread));
    TRY(find_stack(data, attr, event, extras, &sample.stack));
    return data->sink->take(data->sink, &sample);
}

static struct error *warn_of_jit_names(const struct perf_data *data, uint32_t pid)
{
    char path[32];
    snprintf(path, sizeof(path), "/tmp/perf-%u.map", pid);
    if (access(path, F_OK))
        return NULL;
    return run_info_warn(&data->profile->run,
                         "%s: JIT code has no names, as /tmp/perf-PID.map is not read; for those, "
                         "give the output of `perf script`",
                         data->header.name);
}

static struct error *take_mapping(struct perf_data *data, unsigned mode, struct event event)
{
    if (mode == PERF_RECORD_MISC_KERNEL)
        perf_origin_note_kernel(&data->kernel, &event.file);
    if (mode != PERF_RECORD_MISC_USER)
        return NULL;
    if (!strcmp(event.file.path, "//anon"))
        TRY(warn_of_jit_names(data, event.pid));
    char copy_path[PATH_MAX];
    perf_origin_identify(&data->header, &event.file, copy_path);
    event.file.wall_time_ns = data->written_ns;
    struct tracked_process *process;
    return tracker_apply(&data->tracker, &event, &process);
}

static struct error *take_record(struct perf_record_sink *sink, uint32_t index,
                                 const struct perf_event_header *record)
{
    struct perf_data *data = (struct perf_data *)sink;
    if (record->type == RECORD_CALLCHAIN_DEFERRED)
        return run_info_warn(&data->profile->run,
                             "%s: deferred call graphs are not read, so stacks lack their user "
                             "half; record without `defer`, or give the output of `perf script`",
                             data->header.name);
    if (record->type == PERF_RECORD_LOST_SAMPLES && !(record->misc & LOST_SAMPLES_WERE_FILTERED)) {
        struct cursor body = cursor_over(record + 1, record->size - sizeof(*record));
        data->lost_by_events += cursor_u64(&body);
        return NULL;
    }
    struct event event;
    struct perf_extras extras;
    /* No clock has run for 146 years, and sums of such times would overflow. */
    if (!perf_record_decode_all(&data->header.attrs.items[index], record, record->size, &extras,
                                &event) ||
        (event.kind == EVENT_SAMPLE && event.time_ns >> 62)) {
        sink->unreadable++;
        return NULL;
    }
    if (event.kind == EVENT_SAMPLE)
        return take_sample(data, index, &event, &extras);
    if (event.kind == EVENT_MAP)
        return take_mapping(data, record->misc & PERF_RECORD_MISC_CPUMODE_MASK, event);
    if (event.kind == EVENT_LOST)
        data->lost_in_rings += event.amount;

    TRY(perf_tasks_apply(&data->tasks, &event, &data->tracker));
    if (event.kind != EVENT_FORK && event.kind != EVENT_EXEC)
        return NULL;
    /* perf made this fork up for a running process, which has none of its parent's mappings. */
    if (event.kind == EVENT_FORK && (record->misc & PERF_RECORD_MISC_FORK_EXEC))
        event.parent_pid = 0;
    struct tracked_process *process;
    return tracker_apply(&data->tracker, &event, &process);
}

static struct error *describe_run(const struct perf_data *data, struct run_info *run)
{
    const struct perf_header_info *header = &data->header;
    const char *const facts[][2] = {
        {FACT_COMMAND, header->command}, {FACT_HOST, header->host}, {FACT_KERNEL, header->release}};
    for (size_t i = 0; i < ARRAY_SIZE(facts); i++) {
        if (facts[i][1])
            TRY(run_info_set_fact(run, facts[i][0], facts[i][1]));
    }
    if (header->has_wall_clock && !run->has_wall_clock) {
        run->has_wall_clock = true;
        run->wall_offset_ns = header->wall_offset_ns;
    }
    uint64_t lost = MAX(data->lost_in_rings, data->lost_by_events);
    run->quality[QUALITY_LOST_SAMPLES] += lost;
    return perf_event_warn_of_lost(run, header->name, lost);
}

static int64_t time_written(const struct stream *stream)
{
    struct stat status;
    int fd = stream_plain_fd(stream);
    bool failed = fd >= 0 ? fstat(fd, &status) : stat(stream_name(stream), &status);
    return !failed && S_ISREG(status.st_mode) ? timespec_ns(status.st_mtim) : 0;
}

static struct error *perf_data_read(struct stream *stream, struct profile *profile,
                                    struct sample_sink *sink)
{
    CLEANUP(perf_data_deinit)
    struct perf_data data = {
        {take_record}, profile, sink, {stream_name(stream)}, time_written(stream)};
    TRY(tracker_init(&data.tracker, false));
    TRY(namer_create(profile, false, &data.namer));
    TRY(perf_records_read(stream, &data.header, &profile->run, &data.records));
    if (!data.header.attrs.count)
        return error_new(
            "%s is a perf.data stream that ends before its first event; see what `perf "
            "record` printed",
            data.header.name);
    /* A run without samples still has values. */
    if (!data.events.count)
        TRY(add_values(&data, 0, 0));
    return describe_run(&data, &profile->run);
}

static bool perf_data_detect(const char *head, size_t size)
{
    return size >= strlen(PERF_DATA_MAGIC) &&
           !memcmp(head, PERF_DATA_MAGIC, strlen(PERF_DATA_MAGIC));
}

const struct importer perf_data_importer = {"perf-data", perf_data_detect, perf_data_read};
