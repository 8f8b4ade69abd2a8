#include "record/counter_checks.h"

#include "base/macros.h"
#include "counter/libpfm.h"
#include "counter/supply.h"

/* Whether `error`, which it takes over, is none. */
static bool passes(struct error *error, struct finding *ret)
{
    if (!error)
        return true;
    ret->verdict = VERDICT_MISSING;
    SAY(ret->detail, "%s", error->message);
    error_free(error);
    return false;
}

void check_hardware_events(const struct engine_settings *settings, struct finding *ret)
{
    CLEANUP(supply_deinit) struct supply supply = {0};
    struct offer offer;
    if (!passes(supply_init(TARGET_COMMAND, &supply), ret) ||
        !passes(supply_find(&supply, "instructions", &offer), ret))
        return;
    if (offer.problem) {
        ret->verdict = VERDICT_MISSING;
        SAY(ret->detail, "%s",
            supply.no_events ? "they need perf_event_open, as the perf engine does"
                             : offer.problem);
        if (!supply.no_events)
            SAY(ret->remedy, "For IPC and top-down, turn on the virtual PMU");
        return;
    }
    SAY(ret->detail, "%u at once or more, for --metrics and -e%s", supply.plan.counters,
        supply.access.kernel ? "" : ", in user mode");
    if (!supply.access.kernel)
        SAY(ret->remedy, "To count in the kernel too, run with sudo");
}

void check_system_events(const struct engine_settings *settings, struct finding *ret)
{
    CLEANUP(supply_deinit) struct supply supply = {0};
    if (!passes(supply_init(TARGET_SYSTEM, &supply), ret))
        return;
    if (supply.no_events) {
        ret->verdict = VERDICT_MISSING;
        SAY(ret->detail, "metrics --all and --cgroup get only the figures of /proc");
        SAY(ret->remedy, "%s",
            supply.access.refusal && !geteuid()
                ? perf_refusal_remedy(supply.access.refusal)
                : "Run with sudo, or run 'sudo sysctl kernel.perf_event_paranoid=0'");
        return;
    }
    const struct pmu_list *pmus = &supply.catalog.pmus;
    struct pmu_range uncore = pmu_range_of_kind(pmus, PMU_UNCORE);
    CLEANUP(buffer_deinit) struct buffer units = {0};
    for (uint32_t i = uncore.first; i < pmus->all.count; i += pmu_unit_at(pmus, i).count)
        buffer_printf(&units, "%s%s", units.size ? ", " : "", pmus->all.items[i].name);
    SAY(ret->detail, "for metrics --all and --cgroup; %s%s",
        units.size ? "beside the cores: " : "no memory or power counters", buffer_string(&units));
}

void check_event_names(const struct engine_settings *settings, struct finding *ret)
{
    bool loads = libpfm_loads();
    ret->verdict = loads ? VERDICT_WORKS : VERDICT_LIMITED;
    SAY(ret->detail, "generic, from sysfs and from event files%s",
        loads ? ", and libpfm4's" : "; " LIBPFM_LIBRARY " does not load");
    if (!loads)
        SAY(ret->remedy, "For the makers' names, run 'sudo apt install libpfm4'");
}

void check_proc_figures(const struct engine_settings *settings, struct finding *ret)
{
    static const struct {
        const char *topic, *file;
    } sources[] = {
        {"utilisation", "/proc/stat"},
        {"run-queue wait", "/proc/self/schedstat"},
        {"I/O", "/proc/self/io"},
        {"pressure", "/proc/pressure/cpu"},
        {"throttling", "/proc/self/cgroup"},
    };
    CLEANUP(buffer_deinit) struct buffer text = {0};
    CLEANUP(buffer_deinit) struct buffer present = {0};
    CLEANUP(buffer_deinit) struct buffer absent = {0};
    for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
        struct buffer *list = sysfile_read(&text, "%s", sources[i].file) ? &present : &absent;
        buffer_printf(list, "%s%s", list->size ? ", " : "", sources[i].topic);
    }
    ret->verdict = absent.size ? VERDICT_LIMITED : VERDICT_WORKS;
    SAY(ret->detail, "%s%s%s", buffer_string(&present),
        absent.size ? "; this kernel keeps no " : "", buffer_string(&absent));
    if (strstr(buffer_string(&absent), "pressure"))
        SAY(ret->remedy, "For pressure, boot with psi=1");
}
