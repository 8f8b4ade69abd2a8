#include "query/filter.h"

#include <inttypes.h>

#include "base/macros.h"
#include "query/pattern.h"
#include "query/time_range.h"

enum rule_id {
    RULE_PID,
    RULE_THREAD,
    RULE_STATE,
    RULE_LABEL,
    RULE_FOCUS,
    RULE_IGNORE,
    RULE_COUNT,
};

/* One filter. It looks at one id of a sample, so each id is judged once. */
struct rule {
    const text_list *items;
    VEC(bool) matches;
    /* For the rules that look at stacks. */
    struct pattern pattern;
    uint64_t matched;
};

struct filter {
    struct sample_sink sink, *next;
    struct profile *profile;
    struct rule rules[RULE_COUNT];
    bool has_range;
    struct time_range range;
    uint64_t seen, kept;
    /* What any sample has had. */
    bool any_time, any_thread, any_labels;
};

/* Takes the next item off a list with commas. */
static bool next_item(const char **list, const char **ret, size_t *ret_size)
{
    if (!*list)
        return false;
    *ret = *list;
    *ret_size = strcspn(*list, ",");
    *list = (*list)[*ret_size] ? *list + *ret_size + 1 : NULL;
    return true;
}

static bool equals(const char *item, size_t size, const char *text)
{
    return strlen(text) == size && !memcmp(item, text, size);
}

/* Whether any item is `name` or, unless that is negative, `number`. */
static bool is_listed(const text_list *lists, const char *name, int64_t number)
{
    char digits[24];
    snprintf(digits, sizeof(digits), "%" PRId64, number);
    VEC_FOREACH (list, lists) {
        /* A name may hold a comma itself. */
        if (!strcmp(*list, name))
            return true;
        const char *rest = *list, *item;
        for (size_t size; next_item(&rest, &item, &size);) {
            if (size && (equals(item, size, name) || (number >= 0 && equals(item, size, digits))))
                return true;
        }
    }
    return false;
}

static struct error *judge_pid(const struct profile *profile, struct rule *rule, uint32_t thread,
                               bool *ret)
{
    const struct process *process =
        profile_process(profile, profile_thread(profile, thread)->process);
    *ret = thread && is_listed(rule->items, profile_string(profile, process->name), process->pid);
    return NULL;
}

static struct error *judge_thread(const struct profile *profile, struct rule *rule, uint32_t id,
                                  bool *ret)
{
    const struct thread *thread = profile_thread(profile, id);
    *ret = id && is_listed(rule->items, profile_string(profile, thread->name), thread->tid);
    return NULL;
}

static struct error *judge_state(const struct profile *profile, struct rule *rule, uint32_t set,
                                 bool *ret)
{
    enum thread_state state = profile_state(profile, set);
    *ret = state < STATE_COUNT && is_listed(rule->items, thread_state_name(state), -1);
    return NULL;
}

/* Whether the set has the label `KEY=VALUE`, for any of the items whose key is that of `wanted`. */
static bool has_label(const struct profile *profile, uint32_t set, const text_list *items,
                      const char *wanted)
{
    size_t count, key_size = strcspn(wanted, "=");
    const struct label *labels = profile_labels(profile, set, &count);
    for (size_t i = 0; i < count; i++) {
        if (!equals(wanted, key_size, profile_string(profile, labels[i].key)))
            continue;
        VEC_FOREACH (item, items) {
            if (!strncmp(*item, wanted, key_size + 1) &&
                !strcmp(*item + key_size + 1, profile_string(profile, labels[i].value)))
                return true;
        }
    }
    return false;
}

static struct error *judge_labels(const struct profile *profile, struct rule *rule, uint32_t set,
                                  bool *ret)
{
    *ret = true;
    VEC_FOREACH (item, rule->items)
        *ret &= has_label(profile, set, rule->items, *item);
    return NULL;
}

/* Ids are judged in order, so the parent has been. */
static struct error *judge_stack(const struct profile *profile, struct rule *rule, uint32_t id,
                                 bool *ret)
{
    struct stack stack = profile_stack(profile, id);
    *ret = id && rule->matches.items[stack.parent];
    if (*ret || !id)
        return NULL;
    return pattern_matches(&rule->pattern, profile, profile_frame(profile, stack.frame)->function,
                           ret);
}

static const struct {
    const char *option;
    /* Of its list in the options, and of the id that it looks at in a sample. */
    size_t list_offset, id_offset;
    struct error *(*judge)(const struct profile *profile, struct rule *rule, uint32_t id,
                           bool *ret);
    bool drops_matches;
} kinds[RULE_COUNT] = {
#define KIND(option, list, id, ...)                                                                \
    {                                                                                              \
        option, offsetof(struct filter_options, list), offsetof(struct sample, id), __VA_ARGS__    \
    }
    [RULE_PID] = KIND("pid", pids, thread, judge_pid),
    [RULE_THREAD] = KIND("thread", threads, thread, judge_thread),
    [RULE_STATE] = KIND("state", states, labels, judge_state),
    [RULE_LABEL] = KIND("label", labels, labels, judge_labels),
    [RULE_FOCUS] = KIND("focus", focus, stack, judge_stack),
    [RULE_IGNORE] = KIND("ignore", ignore, stack, judge_stack, true),
#undef KIND
};

/* Every rule sees every sample, so that one which matches nothing can be named. For an item, a rule
 * has no say where it lacks what the rule looks at. */
static inline struct error *judge(struct filter *filter, const struct sample *sample, bool is_item,
                                  bool *ret_keep)
{
    filter->seen++;
    filter->any_thread |= sample->thread != 0;
    filter->any_labels |= sample->labels != 0;
    if (sample->time_ns != SAMPLE_NO_TIME) {
        filter->any_time = true;
        run_info_cover(&filter->profile->run, sample->time_ns,
                       sample->time_ns + MAX(sample->duration_ns, 0));
    }

    *ret_keep = true;
    for (unsigned i = 0; i < RULE_COUNT; i++) {
        struct rule *rule = &filter->rules[i];
        if (!rule->items->count)
            continue;
        uint32_t id = *(const uint32_t *)((const char *)sample + kinds[i].id_offset);
        if (is_item && (!id || i == RULE_STATE))
            continue;
        while (rule->matches.count <= id) {
            bool match;
            TRY(kinds[i].judge(filter->profile, rule, rule->matches.count, &match));
            TRY_ALLOC(vec_push(&rule->matches, match));
        }
        rule->matched += rule->matches.items[id];
        *ret_keep &= rule->matches.items[id] != kinds[i].drops_matches;
    }
    filter->kept += *ret_keep;
    return NULL;
}

static struct sample_sink *next_sink(struct filter *filter)
{
    return filter->has_range ? &filter->range.log.sink : filter->next;
}

static struct error *take(struct sample_sink *sink, const struct sample *sample)
{
    struct filter *filter = (struct filter *)sink;
    bool keep;
    TRY(judge(filter, sample, false, &keep));
    return keep ? next_sink(filter)->take(next_sink(filter), sample) : NULL;
}

static struct error *take_item(struct sample_sink *sink, const struct item *item)
{
    struct filter *filter = (struct filter *)sink;
    struct sample likeness = {item->time_ns, item->stack, item->thread, item->labels,
                              .duration_ns = item->duration_ns};
    bool keep;
    TRY(judge(filter, &likeness, true, &keep));
    return keep ? sink_offer_item(next_sink(filter), item) : NULL;
}

static struct error *check_item(struct rule *rule, enum rule_id id, const char *text)
{
    if (!*text)
        return error_usage("--%s has an empty argument", kinds[id].option);
    if (kinds[id].judge == judge_stack)
        return pattern_add(&rule->pattern, kinds[id].option, text);
    if (id == RULE_LABEL && (*text == '=' || !strchr(text, '=')))
        return error_usage("--label takes KEY=VALUE, not '%s'", text);
    const char *rest = id == RULE_STATE ? text : NULL, *item;
    for (size_t size; next_item(&rest, &item, &size);) {
        enum thread_state state = 0;
        while (state < STATE_COUNT && !equals(item, size, thread_state_name(state)))
            state++;
        if (state == STATE_COUNT)
            return error_usage("--state takes running, runnable or blocked, not '%s'", text);
    }
    return NULL;
}

struct error *filter_create(const struct filter_options *options, struct profile *profile,
                            struct sample_sink *next, struct filter **ret)
{
    AUTO(filter_destroy) struct filter *filter = malloc(sizeof(*filter));
    TRY_ALLOC(filter);
    *filter = (struct filter){
        .sink = {take, take_item, next->item_kinds},
        .next = next,
        .profile = profile,
        .has_range = options->from || options->to,
    };
    TRY(time_range_init(&filter->range, options->from, options->to));
    for (unsigned i = 0; i < RULE_COUNT; i++) {
        struct rule *rule = &filter->rules[i];
        rule->items = (const text_list *)((const char *)options + kinds[i].list_offset);
        VEC_FOREACH (item, rule->items)
            TRY(check_item(rule, i, *item));
    }
    *ret = STEAL(filter);
    return NULL;
}

void filter_destroy(struct filter *filter)
{
    if (!filter)
        return;
    for (unsigned i = 0; i < RULE_COUNT; i++) {
        vec_deinit(&filter->rules[i].matches);
        pattern_deinit(&filter->rules[i].pattern);
    }
    time_range_deinit(&filter->range);
    free(filter);
}

struct sample_sink *filter_sink(struct filter *filter)
{
    return &filter->sink;
}

/* Whether a sample without a state can be taken for one of a running thread. */
static bool knows_states(const struct profile *profile)
{
    for (uint32_t type = 0; type < intern_count(&profile->value_types); type++) {
        const char *name = profile_string(profile, profile_value_type(profile, type)->name);
        if (strstr(name, "cpu") || strstr(name, "cycles") || strstr(name, "task-clock"))
            return true;
    }
    return profile->run.quality[QUALITY_SAMPLES] ||
           intern_find(&profile->strings, LABEL_STATE, strlen(LABEL_STATE)) != INTERN_ABSENT;
}

static struct error *check_applicable(const struct filter *filter)
{
    const struct rule *rules = filter->rules;
    if (filter->has_range && !filter->any_time)
        return error_new("--from and --to cannot apply: the input's samples have no times");
    if ((rules[RULE_PID].items->count || rules[RULE_THREAD].items->count) && !filter->any_thread)
        return error_new("--pid and --thread cannot apply: the input names no processes or "
                         "threads. If its first frames are their names, use --focus.");
    if (rules[RULE_STATE].items->count && !knows_states(filter->profile))
        return error_new(
            "--state cannot apply: the input does not say what its threads were doing");
    if (rules[RULE_LABEL].items->count && !filter->any_labels)
        return error_new("--label cannot apply: the input's samples have no labels");
    return NULL;
}

static struct error *warn_of_misses(const struct filter *filter)
{
    struct run_info *run = &filter->profile->run;
    bool explained = filter->kept;
    for (unsigned i = 0; i < RULE_COUNT; i++) {
        const struct rule *rule = &filter->rules[i];
        if (!rule->items->count || rule->matched)
            continue;
        CLEANUP(buffer_deinit) struct buffer given = {0};
        VEC_FOREACH (item, rule->items)
            buffer_printf(&given, "--%s '%s' ", kinds[i].option, *item);
        TRY(run_info_warn(run, "%smatches no sample.", buffer_string(&given)));
        explained |= !kinds[i].drops_matches;
    }
    return explained ? NULL : run_info_warn(run, "the filters leave no sample.");
}

struct error *filter_finish(struct filter *filter)
{
    if (!filter->seen)
        return NULL;
    TRY(check_applicable(filter));
    TRY(warn_of_misses(filter));
    if (!filter->has_range)
        return NULL;
    return time_range_finish(&filter->range, &filter->profile->run, filter->next);
}
