/* gProfiler's .col files (codec/gprofiler_schema.h). */
#include "base/buffer.h"
#include "base/macros.h"
#include "codec/gprofiler_schema.h"
#include "codec/json_reader.h"
#include "import/importer.h"
#include "import/stack_text.h"

struct gprofiler {
    struct line_reader lines;
    struct stack_parser parser;
    struct sample_sink *sink;
    bool has_header, has_index, has_container, names_containers;
    uint32_t type;
    /* Strings, by index. */
    VEC(uint32_t) applications;
};

static void gprofiler_deinit(struct gprofiler *gprofiler)
{
    stack_parser_deinit(&gprofiler->parser);
    vec_deinit(&gprofiler->applications);
}

/* Takes the "#" off a line if a JSON object with one of gProfiler's keys follows. */
static bool take_header_mark(struct span *line)
{
    struct span text = span_trim(*line);
    if (!span_take_prefix(&text, "#") || !span_find(text, '{') ||
        !(span_find_text(text, "\"container_names_enabled\"") ||
          span_find_text(text, "\"containers\"") || span_find_text(text, "\"profiling_mode\"") ||
          span_find_text(text, "\"application_metadata\"")))
        return false;
    *line = (struct span){span_find(text, '{'), text.end};
    return true;
}

static struct error *set_fact(struct run_info *run, const char *key, const json_t *value)
{
    if (json_is_string(value))
        return run_info_set_fact(run, key, json_string_value(value));
    if (!value || json_is_null(value) || (json_is_object(value) && !json_object_size(value)))
        return NULL;
    AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    TRY_ALLOC(text);
    return run_info_set_fact(run, key, text);
}

static struct error *read_facts(const json_t *header, struct run_info *run)
{
    /* Finding a fact takes time in proportion to their number. */
    enum {
        MAX_FACTS_OF_GROUP = 2000
    };
    static const char *const groups[] = {"metadata", "metrics", "hwmetrics"};
    const json_t *metadata = json_object_get(header, "metadata");
    TRY(set_fact(run, FACT_HOST, json_object_get(metadata, "hostname")));
    TRY(set_fact(run, FACT_KERNEL, json_object_get(metadata, "kernel_release")));
    TRY(set_fact(run, FACT_REQUESTED_HZ,
                 json_object_get(json_object_get(metadata, "run_arguments"), "frequency")));
    CLEANUP(buffer_deinit) struct buffer key = {0};
    for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
        json_t *group = json_object_get(header, groups[i]);
        void *member = json_object_iter(group);
        for (size_t count = 0; member && count < MAX_FACTS_OF_GROUP; count++) {
            key.size = 0;
            buffer_printf(&key, "%s.%s", groups[i], json_object_iter_key(member));
            TRY(set_fact(run, buffer_string(&key), json_object_iter_value(member)));
            member = json_object_iter_next(group, member);
        }
    }
    return buffer_check(&key);
}

static const char *string_or(const json_t *object, const char *key, const char *otherwise)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : otherwise;
}

static struct error *read_header(struct gprofiler *gprofiler, struct span text)
{
    struct profile *profile = gprofiler->parser.profile;
    AUTO(json_decref) json_t *header = NULL;
    TRY(json_parse(text.start, span_size(text), 0, &header));
    if (!header)
        return error_new("%s: its gProfiler header is not valid JSON; remove that line to read the "
                         "rest as folded stacks",
                         stream_name(gprofiler->lines.stream));
    AUTO_FREE char *kept = json_dumps(header, 0);
    TRY_ALLOC(kept);
    TRY(run_info_attach(&profile->run, GPROFILER_HEADER, kept));
    TRY(read_facts(header, &profile->run));

    const json_t *arguments = json_object_get(json_object_get(header, "metadata"), "run_arguments");
    gprofiler->has_header = true;
    gprofiler->has_index = json_is_true(json_object_get(header, "application_metadata_enabled"));
    gprofiler->has_container = strcmp(string_or(arguments, "profile_api_version", ""), "v1") != 0;
    gprofiler->names_containers = json_is_true(json_object_get(header, "container_names_enabled"));

    const json_t *applications = json_object_get(header, "application_metadata");
    gprofiler->applications.count = 0;
    TRY_ALLOC(vec_extend_to(&gprofiler->applications, json_array_size(applications)));
    for (size_t i = 0; i < gprofiler->applications.count; i++) {
        const json_t *application = json_array_get(applications, i);
        AUTO_FREE char *dump = json_is_object(application) ? json_dumps(application, 0) : NULL;
        TRY(profile_add_string(profile, dump, &gprofiler->applications.items[i]));
    }

    const json_t *value = json_object_get(header, GPROFILER_VALUE_KEY);
    bool is_size = !strcmp(string_or(header, "profiling_mode", ""), "allocation");
    return profile_add_value_type(
        profile, string_or(value, "name", is_size ? "alloc-size" : VALUE_CPU_SAMPLES),
        string_or(value, "unit", is_size ? UNIT_BYTES : UNIT_COUNT), &gprofiler->type);
}

static struct error *add_labels(struct profile *profile, uint32_t application,
                                struct span container, uint32_t *ret)
{
    struct label labels[2];
    size_t count = 0;
    if (application) {
        labels[count].value = application;
        TRY(profile_add_string(profile, GPROFILER_LABEL_APPLICATION, &labels[count++].key));
    }
    if (!span_is_empty(container)) {
        TRY(profile_add_text(profile, container.start, span_size(container), &labels[count].value));
        TRY(profile_add_string(profile, GPROFILER_LABEL_CONTAINER, &labels[count++].key));
    }
    return profile_add_labels(profile, labels, count, ret);
}

static struct error *read_stack(struct gprofiler *gprofiler, struct span text)
{
    struct profile *profile = gprofiler->parser.profile;
    struct sample_value value = {gprofiler->type};
    struct sample sample = {SAMPLE_NO_TIME, .value_count = 1, .values = &value};
    uint64_t index = UINT64_MAX;
    if (!span_to_double(span_take_last_word(&text), &value.amount) || span_is_empty(text)) {
        line_reader_skip(&gprofiler->lines, "no count after the stack");
        return NULL;
    }
    if (gprofiler->has_index && !span_to_u64(span_take_until(&text, ';'), 10, &index)) {
        line_reader_skip(&gprofiler->lines, "no metadata index before the stack");
        return NULL;
    }
    struct span container = span_of("");
    if (gprofiler->has_container && (gprofiler->names_containers || span_has_prefix(text, ";")))
        container = span_take_until(&text, ';');
    uint32_t application =
        index < gprofiler->applications.count ? gprofiler->applications.items[index] : 0;
    TRY(add_labels(profile, application, container, &sample.labels));

    struct span comm = span_take_until(&text, ';');
    struct process process = {0};
    struct thread thread = {0};
    TRY(profile_add_text(profile, comm.start, span_size(comm), &process.name));
    TRY(profile_add_process(profile, process, &thread.process));
    TRY(profile_add_thread(profile, thread, &sample.thread));
    TRY(stack_parser_stack(&gprofiler->parser, &gprofiler->lines, text, &sample.stack));
    return gprofiler->sink->take(gprofiler->sink, &sample);
}

static struct error *gprofiler_read(struct stream *stream, struct profile *profile,
                                    struct sample_sink *sink)
{
    CLEANUP(gprofiler_deinit) struct gprofiler gprofiler = {{stream}, {profile}, sink};
    for (;;) {
        struct span line;
        TRY(line_reader_next(&gprofiler.lines, &line));
        if (!line.start)
            return line_reader_warn(&gprofiler.lines, &profile->run);
        line = span_trim(line);
        if (take_header_mark(&line))
            TRY(read_header(&gprofiler, line));
        else if (*line.start != '#' && gprofiler.has_header)
            TRY(read_stack(&gprofiler, line));
    }
}

static bool gprofiler_detect(const char *bytes, size_t size)
{
    for (struct span head = span_over(bytes, size); !span_is_empty(head);) {
        struct span line = span_trim(head_take_line(&head));
        if (take_header_mark(&line))
            return true;
        if (!span_is_empty(line) && *line.start != '#')
            break;
    }
    return false;
}

const struct importer gprofiler_importer = {"gprofiler", gprofiler_detect, gprofiler_read};
