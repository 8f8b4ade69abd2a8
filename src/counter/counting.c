#include "counter/counting.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/macros.h"
#include "counter/gauges.h"
#include "counter/generic.h"
#include "counter/meter.h"
#include "counter/supply.h"
#include "model/counter_names.h"

/* Between readings, processes are looked at after half the time that has passed, and later as
 * often as a small share of a core allows. */
#define FIRST_LOOK_NS (10 * NS_PER_MS)
#define USUAL_LOOK_NS (250 * NS_PER_MS)
/* An interval is held back for a quarter of its length, but no longer than this. If the end comes
 * meanwhile it is lengthened, since rates over a stub would be mostly noise. */
#define MAX_HOLD_NS (250 * NS_PER_MS)
/* Below this much CPU time, events are not checked against /proc. */
#define NOTABLE_CPU_NS (50 * NS_PER_MS)

enum {
    LOOK_COST_DIVISOR = 4000,
    /* A recording holds a limited number of facts. */
    MAX_MISSING_FACTS = 160,
};

/* Another name under which a figure is wanted, such as "cs". */
struct synonym {
    const char *name;
    enum figure figure;
};

struct counting {
    struct counting_settings settings;
    struct supply supply;
    cpu_list cpus;
    struct run_info facts;
    size_t missing_facts;
    struct intern_table names;
    VEC(struct synonym) synonyms;
    /* The figures that software events give. */
    uint64_t metered;
    struct meter meter;
    struct gauges gauges;
    struct readings readings;
    int64_t start_ns, next_reading_ns, next_look_ns;
    /* Until when the readings are held back; INT64_MAX if there are none. */
    int64_t release_ns;
    /* The CPU time that events have seen. */
    int64_t metered_cpu_ns;
    /* From a call that could not return it. */
    struct error *error;
};

/* Without the kernel's side a fault is seen only in user mode and a switch not at all, and on a CPU
 * the clock runs also while it idles. /proc knows better then. */
static bool prefers_event(const struct counting *counting, enum figure figure)
{
    if (counting->supply.no_events)
        return false;
    if (figure == FIGURE_CPU_TIME)
        return target_is_tasks(counting->settings.target);
    return figure >= FIGURE_CONTEXT_SWITCHES && figure <= FIGURE_MAJOR_FAULTS &&
           counting->supply.access.kernel;
}

static struct error *plan_software_events(struct counting *counting)
{
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (!prefers_event(counting, figure))
            continue;
        struct offer offer;
        TRY(supply_find(&counting->supply, figure_kinds[figure].name, &offer));
        TRY(plan_add(&counting->supply.plan,
                     &(struct named_event){figure_kinds[figure].name, offer.code}, 1));
        counting->metered |= FIGURE_BIT(figure);
    }
    return NULL;
}

struct error *counting_create(const struct counting_settings *settings, struct counting **ret)
{
    static const char *const target_names[] = {[TARGET_COMMAND] = "command",
                                               [TARGET_PROCESSES] = "process",
                                               [TARGET_CGROUP] = "cgroup",
                                               [TARGET_SYSTEM] = "system"};
    if (settings->interval_ns && settings->interval_ns < MIN_COUNTING_INTERVAL_NS)
        return error_usage("--metrics-interval is at least %dms",
                           (int)(MIN_COUNTING_INTERVAL_NS / NS_PER_MS));
    AUTO(counting_destroy) struct counting *counting = calloc(1, sizeof(*counting));
    TRY_ALLOC(counting);
    counting->settings = *settings;
    counting->settings.interval_ns = settings->interval_ns ?: DEFAULT_COUNTING_INTERVAL_NS;
    counting->gauges = (struct gauges){settings->target, &counting->cpus};
    counting->readings = (struct readings){settings->split, &counting->cpus};
    if (settings->target == TARGET_CGROUP)
        TRY(cgroup_find(settings->cgroup, &counting->gauges.cgroup));
    struct supply *supply = &counting->supply;
    TRY(supply_init(settings->target, supply));
    if (settings->target == TARGET_CGROUP && !counting->gauges.cgroup.events && !supply->no_events)
        supply->no_events = supply->no_hardware = "the cgroup has no perf_event controller";
    TRY(machine_list_cpus(&counting->cpus));
    TRY(machine_describe(&counting->cpus, &supply->catalog.pmus, &counting->facts));
    TRY(run_info_set_fact(&counting->facts, FACT_COUNTED, target_names[settings->target]));
    TRY(run_info_set_fact(&counting->facts, FACT_MISSING,
                          supply->no_hardware ?: "it was not counted in this run"));
    TRY(plan_software_events(counting));
    *ret = STEAL(counting);
    return NULL;
}

void counting_destroy(struct counting *counting)
{
    if (!counting)
        return;
    meter_deinit(&counting->meter);
    gauges_deinit(&counting->gauges);
    readings_deinit(&counting->readings);
    supply_deinit(&counting->supply);
    vec_deinit(&counting->cpus);
    run_info_deinit(&counting->facts);
    intern_table_deinit(&counting->names);
    vec_deinit(&counting->synonyms);
    error_free(counting->error);
    free(counting);
}

const struct run_info *counting_facts(const struct counting *counting)
{
    return &counting->facts;
}

struct error *counting_leave_room(struct counting *counting, struct sampled_events *sampled)
{
    struct group group = sampled_events_group(sampled);
    sampled->pinned = true;
    return supply_reserve(&counting->supply, &group);
}

struct error *counting_load_events(struct counting *counting, const char *path)
{
    return event_table_load(&counting->supply.catalog.table, path);
}

/* By its own name or another of the same software event; FIGURE_COUNT if it is none. */
static enum figure find_figure(const char *spelling)
{
    uint32_t type, own_type;
    uint64_t config, own_config;
    bool is_generic = generic_event_find(spelling, &type, &config);
    if (is_generic && event_is_clock(type, config))
        return FIGURE_CPU_TIME;
    enum figure figure = 0;
    for (; figure < FIGURE_COUNT; figure++) {
        const char *name = figure_kinds[figure].name;
        if (!strcasecmp(spelling, name) ||
            (is_generic && generic_event_find(name, &own_type, &own_config) && own_type == type &&
             own_config == config))
            break;
    }
    return figure;
}

bool counting_has(struct counting *counting, const char *name, const char *encoding)
{
    enum figure figure = find_figure(encoding ?: name);
    if (figure != FIGURE_COUNT)
        return figure != FIGURE_MIGRATIONS || counting->metered & FIGURE_BIT(figure);
    struct offer offer;
    struct error *error = supply_find(&counting->supply, encoding ?: name, &offer);
    error_free(error);
    return !error && !offer.problem;
}

static struct error *note_missing(struct counting *counting, const char *name, const char *problem)
{
    if (problem == counting->supply.no_hardware)
        return NULL;
    CLEANUP(buffer_deinit) struct buffer key = {0};
    buffer_printf(&key, FACT_MISSING_PREFIX "%s", name);
    TRY(buffer_check(&key));
    if (run_info_fact(&counting->facts, buffer_string(&key)) ||
        counting->missing_facts++ >= MAX_MISSING_FACTS)
        return NULL;
    return run_info_set_fact(&counting->facts, buffer_string(&key), problem);
}

static struct error *want_figure(struct counting *counting, const char *name, enum figure figure)
{
    bool known = !strcmp(name, figure_kinds[figure].name);
    VEC_FOREACH (synonym, &counting->synonyms)
        known |= synonym->name == name;
    TRY_ALLOC(known || vec_push(&counting->synonyms, (struct synonym){name, figure}));
    return NULL;
}

struct error *counting_want(struct counting *counting, const struct counter_need *needs,
                            size_t count)
{
    CLEANUP(vec_deinit) VEC(struct named_event) events = {0};
    for (const struct counter_need *need = needs; need < needs + count; need++) {
        uint32_t id;
        TRY(intern(&counting->names, need->name, strlen(need->name), &id));
        const char *name = intern_get(&counting->names, id), *spelling = need->encoding ?: name;
        enum figure figure = find_figure(spelling);
        struct offer offer;
        if (figure != FIGURE_COUNT) {
            TRY(want_figure(counting, name, figure));
            continue;
        }
        TRY(supply_find(&counting->supply, spelling, &offer));
        if (offer.problem)
            TRY(note_missing(counting, name, offer.problem));
        else
            TRY_ALLOC(vec_push(&events, (struct named_event){name, offer.code}));
    }
    return plan_add(&counting->supply.plan, events.items, events.count);
}

static struct error *open_events(struct counting *counting, const id_list *pids)
{
    const char *folder = counting->gauges.cgroup.events;
    AUTO_CLOSE int cgroup = folder ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder && cgroup < 0)
        return error_errno(errno, "cannot open %s", folder);
    struct meter_target target = {counting->settings.target, pids, cgroup, &counting->cpus,
                                  counting->settings.split != SPLIT_NONE};
    TRY(meter_open(&counting->meter, &counting->supply.plan, &target));
    supply_release(&counting->supply);
    if (counting->metered && counting->meter.refusals.items[0])
        counting->metered = 0;
    return NULL;
}

static struct error *explain_groups(struct counting *counting)
{
    const struct supply *supply = &counting->supply;
    for (size_t i = 0; i < supply->plan.groups.count; i++) {
        const struct planned_group *planned = &supply->plan.groups.items[i];
        int refusal = counting->meter.refusals.items[i];
        if (!refusal && !supply->access.kernel &&
            event_pmu(&supply->catalog.pmus, &planned->names.items->code)->kind == PMU_CORE)
            TRY(run_info_warn(&counting->facts,
                              "hardware events are counted in user mode only: this user may not "
                              "count in the kernel. Run with sudo to include it"));
        const char *problem = refusal == EACCES || refusal == EPERM
                                  ? "the process is another user's, or has gained privileges; run "
                                    "with sudo"
                                  : strerror(refusal);
        VEC_FOREACH (named, &planned->names) {
            if (refusal && find_figure(named->name) == FIGURE_COUNT)
                TRY(note_missing(counting, named->name, problem));
        }
    }
    return NULL;
}

static struct error *explain_figures(struct counting *counting)
{
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (counting->metered & FIGURE_BIT(figure) || gauges_have(&counting->gauges, figure))
            continue;
        TRY(note_missing(counting, figure_kinds[figure].name, figure_kinds[figure].absence));
        VEC_FOREACH (synonym, &counting->synonyms) {
            if (synonym->figure == figure)
                TRY(note_missing(counting, synonym->name, figure_kinds[figure].absence));
        }
    }
    return NULL;
}

struct error *counting_start(struct counting *counting, const id_list *pids)
{
    /* Each event takes a descriptor for each thread or CPU. */
    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    TRY(open_events(counting, pids));
    counting->start_ns = counting->readings.end_ns = monotonic_ns();
    counting->release_ns = INT64_MAX;
    counting->next_reading_ns = counting->start_ns + counting->settings.interval_ns;
    counting->next_look_ns =
        counting->settings.target == TARGET_SYSTEM ? INT64_MAX : counting->start_ns + FIRST_LOOK_NS;
    TRY(gauges_start(&counting->gauges, pids, ALL_FIGURES & ~counting->metered,
                     counting->settings.split != SPLIT_NONE));
    TRY(explain_figures(counting));
    return explain_groups(counting);
}

int64_t counting_due_ns(const struct counting *counting)
{
    return MIN(MIN(counting->next_reading_ns, counting->next_look_ns), counting->release_ns);
}

static struct error *add_synonyms(struct counting *counting)
{
    struct readings *readings = &counting->readings;
    size_t count = readings->all.count;
    VEC_FOREACH (synonym, &counting->synonyms) {
        for (size_t i = 0; i < count; i++) {
            struct reading copy = readings->all.items[i];
            if (copy.name != figure_kinds[synonym->figure].name)
                continue;
            copy.name = synonym->name;
            TRY_ALLOC(vec_push(&readings->all, copy));
        }
    }
    return NULL;
}

static struct error *read_interval(struct counting *counting, int64_t now)
{
    struct readings *readings = &counting->readings;
    if (counting->release_ns == INT64_MAX) {
        readings_clear(readings);
        readings->start_ns = readings->end_ns;
    }
    readings->end_ns = MAX(now, readings->end_ns + 1);
    int64_t interval_ns = counting->settings.interval_ns;
    counting->next_reading_ns = now + interval_ns - (now - counting->start_ns) % interval_ns;
    counting->release_ns = MIN(now + MIN(interval_ns / 4, MAX_HOLD_NS), counting->next_reading_ns);
    TRY(meter_read(&counting->meter, FIGURE_COUNT, readings));
    return gauges_read(&counting->gauges, readings);
}

static struct error *warn_of_gaps(struct counting *counting)
{
    if (counting->meter.incomplete)
        TRY(run_info_warn(&counting->facts,
                          "some events could not be read at the end, so their counts are too low"));
    int64_t all_ns = counting->gauges.tally.sum.values[FIGURE_CPU_TIME];
    if (!(counting->metered & FIGURE_BIT(FIGURE_CPU_TIME)) || all_ns < NOTABLE_CPU_NS ||
        counting->metered_cpu_ns > all_ns / 2)
        return NULL;
    return run_info_warn(&counting->facts,
                         "events cover only %.0f%% of the CPU time: the kernel takes them off a "
                         "program that gains privileges",
                         100.0 * (double)counting->metered_cpu_ns / (double)all_ns);
}

static struct error *release(struct counting *counting)
{
    counting->release_ns = INT64_MAX;
    VEC_FOREACH (reading, &counting->readings.all) {
        if (reading->name == figure_kinds[FIGURE_CPU_TIME].name)
            counting->metered_cpu_ns += reading->value;
    }
    return add_synonyms(counting);
}

static struct error *look(struct counting *counting, int64_t now)
{
    int64_t cost_ns = -clock_ns(CLOCK_THREAD_CPUTIME_ID);
    TRY(gauges_look(&counting->gauges));
    cost_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t longest_ns = MAX(USUAL_LOOK_NS, cost_ns * LOOK_COST_DIVISOR);
    counting->next_look_ns =
        now + MAX(FIRST_LOOK_NS, MIN((now - counting->start_ns) / 2, longest_ns));
    return NULL;
}

struct error *counting_step(struct counting *counting, bool last, const struct readings **ret)
{
    static const struct readings none;
    *ret = &none;
    TRY(STEAL(counting->error));
    int64_t now = monotonic_ns();
    bool is_held = counting->release_ns != INT64_MAX;
    if (last || (!is_held && now >= counting->next_reading_ns))
        TRY(read_interval(counting, now));
    else if (now >= counting->next_look_ns)
        TRY(look(counting, now));
    if (!last && now < counting->release_ns)
        return NULL;
    *ret = &counting->readings;
    TRY(release(counting));
    return last ? warn_of_gaps(counting) : NULL;
}

void counting_child_ended(void *opaque, uint32_t pid)
{
    struct counting *counting = opaque;
    if (!counting->error && counting->settings.target == TARGET_COMMAND)
        counting->error = tally_settle(&counting->gauges.tally, pid);
}

void counting_look_soon(struct counting *counting)
{
    counting->next_look_ns = 0;
}

bool counting_target_is_gone(const struct counting *counting)
{
    if (counting->settings.target == TARGET_CGROUP)
        return access(counting->gauges.cgroup.members, F_OK) != 0;
    return target_is_tasks(counting->settings.target) && !counting->gauges.tally.any_alive;
}
