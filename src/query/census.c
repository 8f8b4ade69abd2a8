#include "query/census.h"

#include "base/cleanup.h"
#include "base/macros.h"

#define VALUE_SAMPLES "samples"

enum {
    NAMED_FILES = 5
};

static struct error *take(struct sample_sink *sink, const struct sample *sample)
{
    struct census *census = (struct census *)sink;
    struct census_file *file = &census->files.items[census->files.count - 1];
    for (uint32_t i = 0; i < sample->value_count; i++) {
        TRY_ALLOC(vec_extend_to(&file->has_value, (size_t)sample->values[i].type + 1));
        file->has_value.items[sample->values[i].type] = true;
    }
    return census->next->take(census->next, sample);
}

static struct error *take_item(struct sample_sink *sink, const struct item *item)
{
    return sink_offer_item(((struct census *)sink)->next, item);
}

void census_init(struct census *census, struct sample_sink *next)
{
    *census = (struct census){{take, take_item, next->item_kinds}, next};
}

void census_deinit(struct census *census)
{
    VEC_FOREACH (file, &census->files) {
        free(file->name);
        vec_deinit(&file->has_value);
    }
    vec_deinit(&census->files);
}

struct error *census_begin_file(struct census *census, const char *name)
{
    TRY_ALLOC(vec_push(&census->files, (struct census_file){0}));
    TRY_ALLOC(census->files.items[census->files.count - 1].name = strdup(name));
    return NULL;
}

static bool lacks(const struct census_file *file, uint32_t type)
{
    return file->has_value.count && (type >= file->has_value.count || !file->has_value.items[type]);
}

static size_t count_lacking(const struct census *census, uint32_t type)
{
    size_t count = 0;
    VEC_FOREACH (file, &census->files)
        count += lacks(file, type);
    return count;
}

/* As --value takes it. */
static void append_value_name(const struct query *query, uint32_t type, struct buffer *out)
{
    uint32_t first = type;
    query_find_value(query, query_value_name(query, type), &first);
    buffer_append_string(out, query_value_name(query, type));
    if (first != type)
        buffer_printf(out, "/%s", query_value_unit(query, type));
}

/* Lists the values that `file` has or, if it is NULL, all. */
static const char *list_values(const struct query *query, const struct census_file *file,
                               struct buffer *out)
{
    out->size = 0;
    for (uint32_t type = 0; type < query_value_count(query); type++) {
        if (file && lacks(file, type))
            continue;
        buffer_append_string(out, out->size ? ", " : "");
        append_value_name(query, type, out);
    }
    return buffer_string(out);
}

/* The first of a file's values that counts its samples, or UINT32_MAX. */
static uint32_t count_type(const struct query *query, const struct census_file *file)
{
    for (uint32_t type = 0; type < file->has_value.count; type++) {
        const char *name = query_value_name(query, type), *dash = strrchr(name, '-');
        if (file->has_value.items[type] && !strcmp(dash ? dash + 1 : name, VALUE_SAMPLES))
            return type;
    }
    return UINT32_MAX;
}

/* Each format has its own name for a count of samples. Where every file has just one of those that
 * are in play, their sum becomes "samples". */
static struct error *merge_counts(struct census *census, struct query *query)
{
    /* Samples that were kept one by one have only their own values. */
    uint32_t existing;
    if ((query->aggregate.details & DETAIL_SAMPLES) ||
        (query_find_value(query, VALUE_SAMPLES, &existing) && !count_lacking(census, existing)))
        return NULL;
    CLEANUP(vec_deinit) VEC(bool) counts = {0};
    TRY_ALLOC(vec_extend_to(&counts, query_value_count(query)));
    VEC_FOREACH (file, &census->files) {
        uint32_t type = count_type(query, file);
        if (type < counts.count)
            counts.items[type] = true;
    }
    VEC_FOREACH (file, &census->files) {
        size_t found = 0;
        for (size_t type = 0; type < MIN(file->has_value.count, counts.count); type++)
            found += counts.items[type] && file->has_value.items[type];
        if (file->has_value.count && found != 1)
            return NULL;
    }

    TRY(profile_add_value_type(&query->profile, VALUE_SAMPLES, UNIT_COUNT, &query->value));
    for (uint32_t type = 0; type < counts.count; type++) {
        if (counts.items[type] && type != query->value)
            TRY(aggregate_add_value(&query->aggregate, type, query->value));
    }
    VEC_FOREACH (file, &census->files) {
        TRY_ALLOC(vec_extend_to(&file->has_value, (size_t)query->value + 1));
        file->has_value.items[query->value] = true;
    }
    return run_info_warn(&query->profile.run,
                         "the inputs' counts of samples are added up, as samples.");
}

struct error *census_pick_value(struct census *census, const char *name, const char *preferred,
                                struct query *query)
{
    if (name && !strcmp(name, VALUE_SAMPLES) && census->files.count > 1)
        TRY(merge_counts(census, query));
    if (name) {
        CLEANUP(buffer_deinit) struct buffer known = {0};
        if (query_find_value(query, name, &query->value))
            return NULL;
        return error_new("the input has no value '%s'. It has: %s.", name,
                         list_values(query, NULL, &known));
    }
    if (preferred)
        query_find_value(query, preferred, &query->value);
    if (census->files.count == 1 || !count_lacking(census, query->value))
        return NULL;
    for (uint32_t type = 0; type < query_value_count(query); type++) {
        if (!count_lacking(census, type)) {
            CLEANUP(buffer_deinit) struct buffer common = {0};
            append_value_name(query, type, &common);
            query->value = type;
            return run_info_warn(&query->profile.run, "using %s, which all the inputs have.",
                                 buffer_string(&common));
        }
    }
    return merge_counts(census, query);
}

struct error *census_warn_of_left_out(const struct census *census, struct query *query)
{
    struct run_info *run = &query->profile.run;
    CLEANUP(buffer_deinit) struct buffer picked = {0};
    CLEANUP(buffer_deinit) struct buffer known = {0};
    append_value_name(query, query->value, &picked);
    size_t count = 0;
    VEC_FOREACH (file, &census->files) {
        if (lacks(file, query->value) && ++count <= NAMED_FILES)
            TRY(run_info_warn(run, "%s is left out: it has no %s, only %s. Choose with --value.",
                              file->name, buffer_string(&picked),
                              list_values(query, file, &known)));
    }
    if (count <= NAMED_FILES)
        return NULL;
    return run_info_warn(run, "%zu more files are left out likewise.", count - NAMED_FILES);
}
