#include "counter/machine.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/map.h"
#include "model/counter_names.h"

#define CPUS "/sys/devices/system/cpu"

struct error *machine_list_cpus(cpu_list *ret)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    CLEANUP(vec_deinit) id_list online = {0};
    if (!sysfile_read(&text, CPUS "/online"))
        buffer_printf(&text, "0-%ld", MAX(sysconf(_SC_NPROCESSORS_ONLN), 1) - 1);
    TRY(sysfile_parse_ranges(buffer_string(&text), &online));
    VEC_FOREACH (cpu, &online) {
        uint32_t socket = sysfile_number(0, CPUS "/cpu%u/topology/physical_package_id", *cpu);
        TRY_ALLOC(vec_push(ret, (struct cpu_place){*cpu, socket}));
    }
    return ret->count ? NULL : error_new("cannot tell which CPUs are online");
}

uint32_t machine_socket_of(const cpu_list *cpus, uint32_t cpu)
{
    if (cpu < cpus->count && cpus->items[cpu].cpu == cpu)
        return cpus->items[cpu].socket;
    VEC_FOREACH (place, cpus) {
        if (place->cpu == cpu)
            return place->socket;
    }
    return 0;
}

struct cpu_info {
    char text[1024];
};

/* Only the first processor's part: the whole file can take an interrupt of every CPU. */
static struct cpu_info read_cpu_info(void)
{
    struct cpu_info info = {0};
    AUTO_CLOSE int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, info.text, sizeof(info.text) - 1) < 0)
        *info.text = '\0';
    return info;
}

void machine_cpuid(char *ret, size_t size)
{
    struct cpu_info info = read_cpu_info();
    const char *vendor = sysfile_line(info.text, "vendor_id");
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (vendor)
        buffer_printf(&text, "%.*s-%" PRId64 "-%" PRIX64 "-%" PRIX64, (int)strcspn(vendor, "\n"),
                      vendor, sysfile_field(info.text, "cpu family"),
                      sysfile_field(info.text, "model"),
                      MAX(sysfile_field(info.text, "stepping"), 0));
    else
        sysfile_read(&text, CPUS "/cpu0/regs/identification/midr_el1");
    snprintf(ret, size, "%s", buffer_string(&text));
}

#ifdef __x86_64__
struct clock_pair {
    int64_t ns;
    uint64_t ticks;
};

/* The closest of several tries, since any one may be interrupted. */
static struct clock_pair read_both_clocks(void)
{
    struct clock_pair best = {0};
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < 16; i++) {
        uint64_t before = __builtin_ia32_rdtsc();
        int64_t ns = clock_ns(CLOCK_MONOTONIC_RAW);
        uint64_t gap = __builtin_ia32_rdtsc() - before;
        if (gap < least) {
            least = gap;
            best = (struct clock_pair){ns, before + gap / 2};
        }
    }
    return best;
}

/* The kernel does not tell it, and CPUID does so only on some processors. */
static int64_t measure_tsc_hz(void)
{
    int mode = PR_TSC_ENABLE;
    prctl(PR_GET_TSC, &mode);
    if (mode != PR_TSC_ENABLE)
        return 0;
    struct clock_pair start = read_both_clocks();
    usleep(2000);
    struct clock_pair end = read_both_clocks();
    double ghz = (double)(end.ticks - start.ticks) / (double)MAX(end.ns - start.ns, 1);
    return llround(ghz * 1e4) * 100000;
}
#else
static int64_t measure_tsc_hz(void)
{
    return 0;
}
#endif

struct topology {
    int64_t sockets, dies, cores, threads_per_core;
};

static struct error *read_topology(const cpu_list *cpus, struct topology *ret)
{
    CLEANUP(map_deinit) struct map sockets = {0};
    CLEANUP(map_deinit) struct map dies = {0};
    /* From a core's first CPU to the number of its CPUs. */
    CLEANUP(map_deinit) struct map cores = {0};
    *ret = (struct topology){0};
    VEC_FOREACH (place, cpus) {
        uint32_t cpu = place->cpu, die = sysfile_number(0, CPUS "/cpu%u/topology/die_id", cpu);
        uint32_t core = sysfile_number(cpu, CPUS "/cpu%u/topology/thread_siblings_list", cpu);
        uint32_t threads = map_get(&cores, core) == MAP_ABSENT ? 1 : map_get(&cores, core) + 1;
        TRY_ALLOC(map_put(&sockets, place->socket, 0) &&
                  map_put(&dies, key_pair(place->socket, die), 0) &&
                  map_put(&cores, core, threads));
        ret->threads_per_core = MAX(ret->threads_per_core, threads);
    }
    ret->sockets = (int64_t)MAX(sockets.count, 1);
    ret->dies = (int64_t)dies.count;
    ret->cores = (int64_t)cores.count;
    return NULL;
}

struct error *machine_describe(const cpu_list *cpus, const struct pmu_list *pmus,
                               struct run_info *ret)
{
    char text[128];
    machine_cpuid(text, sizeof(text));
    TRY(*text ? run_info_set_fact(ret, FACT_CPUID, text) : NULL);
    struct cpu_info info = read_cpu_info();
    const char *model = sysfile_line(info.text, "model name");
    if (model) {
        snprintf(text, sizeof(text), "%.*s", (int)strcspn(model, "\n"), model);
        TRY(run_info_set_fact(ret, FACT_CPU_MODEL, text));
    }
    struct topology topology;
    TRY(read_topology(cpus, &topology));
    const struct {
        const char *key;
        int64_t value;
    } constants[] = {
        {FACT_TSC_FREQUENCY, measure_tsc_hz()},
        {FACT_SOCKETS, topology.sockets},
        {FACT_CORES_PER_SOCKET, topology.cores / topology.sockets},
        {FACT_THREADS_PER_CORE, topology.threads_per_core},
        {FACT_CHAS_PER_SOCKET, pmu_find(pmus, "uncore_cha").count},
        {FACT_CPUS, (int64_t)cpus->count},
        {FACT_DIES, topology.dies},
        {FACT_SLOTS,
         sysfile_number(0, "/sys/bus/event_source/devices/%s/caps/slots", pmus->all.items[0].name)},
        {FACT_MEMORY_BYTES, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)},
    };
    for (size_t i = 0; i < ARRAY_SIZE(constants); i++) {
        snprintf(text, sizeof(text), "%" PRId64, constants[i].value);
        TRY(constants[i].value > 0 ? run_info_set_fact(ret, constants[i].key, text) : NULL);
    }
    return NULL;
}
