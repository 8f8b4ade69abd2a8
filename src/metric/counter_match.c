#include "metric/counter_match.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"

enum strictness {
    SAME_LETTERS,
    SAME_IN_ANY_CASE,
    SAME_EVENT,
    PART_OF_EVENT,
    STRICTNESS_COUNT,
};

/* The names in a row are one event. */
static const char *const events[][8] = {
    {"cycles", "cpu-cycles", "cpu_clk_unhalted.thread", "cpu_clk_unhalted.thread_p",
     "cpu_clk_unhalted.core", "cpu_cycles", "ls_not_halted_cyc"},
    {"instructions", "inst_retired.any", "inst_retired.any_p", "inst_retired", "ex_ret_instr"},
    {"ref-cycles", "cpu_clk_unhalted.ref_tsc"},
    {"branches", "branch-instructions", "br_inst_retired.all_branches", "ex_ret_brn"},
    {"branch-misses", "br_misp_retired.all_branches", "ex_ret_brn_misp"},
    {"page-faults", "faults"},
    {"context-switches", "cs"},
    {"cpu-migrations", "migrations"},
    {"tsc", "msr/tsc/"},
    {"power/energy-pkg/", "energy-pkg"},
    {"power/energy-ram/", "energy-ram"},
    {"slots", "topdown.slots", "topdown.slots_p"},
    {"topdown-retiring", "perf_metrics.retiring"},
    {"topdown-bad-spec", "perf_metrics.bad_speculation"},
    {"topdown-fe-bound", "perf_metrics.frontend_bound"},
    {"topdown-be-bound", "perf_metrics.backend_bound"},
    {"topdown-heavy-ops", "perf_metrics.heavy_operations"},
    {"topdown-br-mispredict", "perf_metrics.branch_mispredicts"},
    {"topdown-fetch-lat", "perf_metrics.fetch_latency"},
    {"topdown-mem-bound", "perf_metrics.memory_bound"},
};

/* A row is a modifier and its other spellings. "" changes nothing of what is counted. */
static const char *const modifiers[][8] = {
    {"k", "sup", "kh"},
    {"u", "user", "uh"},
    {"e1", "edge", "edge=1", "edge=0x1"},
    {"i1", "inv", "inv=1", "inv=0x1"},
    {"", "perf_metrics", "p", "pp", "ppp", "d", "w", "uk"},
};

static const char *usual_spelling(const char *const rows[][8], size_t count, const char *word)
{
    for (size_t row = 0; row < count; row++) {
        for (size_t i = 1; i < ARRAY_SIZE(rows[row]) && rows[row][i]; i++) {
            if (!strcmp(rows[row][i], word))
                return rows[row][0];
        }
    }
    return word;
}

static char *skip_core_pmu(char *name, enum strictness strictness)
{
    if (starts_with(name, "cpu/") || starts_with(name, "armv8_pmuv3") ||
        (strictness == PART_OF_EVENT && starts_with(name, "cpu_core/")))
        return strchr(name, '/') ? strchr(name, '/') + 1 : name;
    return name;
}

/* `name` is in lower case, and is cut into pieces. */
static void spell_event(char *name, enum strictness strictness, struct buffer *ret)
{
    char *rest = skip_core_pmu(name, strictness);
    const char *separators = rest == name ? ":" : ":,/";
    const char *event = usual_spelling(events, ARRAY_SIZE(events), strsep(&rest, separators));
    buffer_append_string(ret, event);
    /* These happen in the kernel alone, so their count in user mode is always 0. */
    bool needs_kernel = !strcmp(event, "context-switches") || !strcmp(event, "cpu-migrations");
    while (rest) {
        const char *word =
            usual_spelling(modifiers, ARRAY_SIZE(modifiers), strsep(&rest, separators));
        if (starts_with(word, "cmask="))
            buffer_printf(ret, ":c%lu", strtoul(word + strlen("cmask="), NULL, 0));
        else if (*word && (strictness != PART_OF_EVENT || strcmp(word, "u") != 0 || needs_kernel))
            buffer_printf(ret, ":%s", word);
    }
}

static struct error *make_key(const char *name, enum strictness strictness, struct buffer *ret)
{
    AUTO_FREE char *copy = strdup(name);
    TRY_ALLOC(copy);
    for (char *at = copy; *at && strictness != SAME_LETTERS; at++)
        *at = (char)tolower((uint8_t)*at);
    ret->size = 0;
    if (strictness < SAME_EVENT)
        buffer_append_string(ret, copy);
    else
        spell_event(copy, strictness, ret);
    buffer_append_byte(ret, '\0');
    return buffer_check(ret);
}

void counter_index_deinit(struct counter_index *index)
{
    intern_table_deinit(&index->keys);
    map_deinit(&index->columns);
}

struct error *counter_index_add(struct counter_index *index, const char *name, uint32_t column)
{
    CLEANUP(buffer_deinit) struct buffer key = {0};
    for (int strictness = 0; strictness < STRICTNESS_COUNT; strictness++) {
        uint32_t id;
        TRY(make_key(name, strictness, &key));
        TRY(intern(&index->keys, key.data, key.size, &id));
        if (map_get(&index->columns, key_pair(strictness, id)) == MAP_ABSENT)
            TRY_ALLOC(map_put(&index->columns, key_pair(strictness, id), column));
    }
    return NULL;
}

struct error *counter_index_find(const struct counter_index *index, const char *name, uint32_t *ret,
                                 bool *ret_partial)
{
    CLEANUP(buffer_deinit) struct buffer key = {0};
    *ret = COLUMN_NONE;
    for (int strictness = 0; strictness < STRICTNESS_COUNT && *ret == COLUMN_NONE; strictness++) {
        /* A part may stand in for the whole, but not the whole for a part. */
        TRY(make_key(name, MIN(strictness, SAME_EVENT), &key));
        uint32_t id = intern_find(&index->keys, key.data, key.size);
        *ret = map_get(&index->columns, key_pair(strictness, id));
        *ret_partial = *ret != COLUMN_NONE && strictness == PART_OF_EVENT;
    }
    return NULL;
}
