/* Drives the recording writer for tests/recordings.py: a script on standard input, the recording
 * on standard output. A line is a verb and its fields, separated by tabs. */
#include <signal.h>
#include <string.h>

#include "base/macros.h"
#include "store/writer.h"

struct script {
    struct profile profile;
    struct recording_writer *writer;
    /* What the next sample will have. */
    struct sample sample;
    VEC(uint32_t) frames;
    /* The rest of the line. */
    char *fields;
};

static void script_deinit(struct script *script)
{
    recording_writer_destroy(script->writer);
    vec_deinit(&script->frames);
    profile_deinit(&script->profile);
}

static const char *text(struct script *script)
{
    return strsep(&script->fields, "\t") ?: "";
}

static int64_t number(struct script *script)
{
    return strtoll(text(script), NULL, 10);
}

static struct error *string(struct script *script, uint32_t *ret)
{
    return profile_add_string(&script->profile, text(script), ret);
}

static struct error *do_start(struct script *script)
{
    int64_t start_ns = number(script);
    script->profile.run.has_wall_clock = true;
    script->profile.run.wall_offset_ns = number(script);
    return recording_writer_create(STDOUT_FILENO, "the recording", &script->profile, start_ns,
                                   &script->writer);
}

static struct error *do_type(struct script *script)
{
    const char *name = text(script);
    uint32_t id;
    return profile_add_value_type(&script->profile, name, text(script), &id);
}

static struct error *do_fact(struct script *script)
{
    const char *key = text(script);
    return run_info_set_fact(&script->profile.run, key, text(script));
}

static struct error *do_warn(struct script *script)
{
    return run_info_warn(&script->profile.run, "%s", text(script));
}

static struct error *do_count(struct script *script)
{
    int64_t counter = number(script);
    script->profile.run.quality[counter] += number(script);
    return NULL;
}

static struct error *do_thread(struct script *script)
{
    struct process process = {.pid = number(script)};
    TRY(string(script, &process.name));
    struct thread thread = {.tid = number(script)};
    TRY(string(script, &thread.name));
    TRY(profile_add_process(&script->profile, process, &thread.process));
    return profile_add_thread(&script->profile, thread, &script->sample.thread);
}

static struct error *do_labels(struct script *script)
{
    struct label labels[8];
    size_t count = 0;
    for (; script->fields && count < ARRAY_SIZE(labels); count++) {
        TRY(string(script, &labels[count].key));
        TRY(string(script, &labels[count].value));
    }
    return profile_add_labels(&script->profile, labels, count, &script->sample.labels);
}

static struct error *do_frame(struct script *script)
{
    struct binary binary = {0};
    struct function function = {0};
    struct frame frame;
    uint32_t id;
    TRY(string(script, &function.name));
    function.kind = number(script);
    TRY(string(script, &function.file));
    frame.line = number(script);
    TRY(string(script, &binary.path));
    TRY(string(script, &binary.build_id));
    TRY(profile_add_binary(&script->profile, binary, &function.binary));
    TRY(profile_add_function(&script->profile, function, &frame.function));
    TRY(profile_add_frame(&script->profile, frame, &id));
    TRY_ALLOC(vec_push(&script->frames, id));
    return NULL;
}

static struct error *do_sample(struct script *script)
{
    struct sample_value values[8];
    struct sample sample = script->sample;
    sample.time_ns = number(script);
    sample.values = values;
    for (; script->fields && sample.value_count < ARRAY_SIZE(values); sample.value_count++) {
        values[sample.value_count].type = number(script);
        values[sample.value_count].amount = (double)number(script);
    }
    size_t depth = script->frames.count;
    script->frames.count = 0;
    return recording_writer_add(script->writer, &sample, script->frames.items, depth);
}

/* Of the samples from now on. */
static struct error *do_duration(struct script *script)
{
    script->sample.duration_ns = number(script);
    return NULL;
}

/* Its kind, time and duration, and then the fields of that kind. */
static struct error *do_item(struct script *script)
{
    struct item item = {.thread = script->sample.thread, .labels = script->sample.labels};
    item.kind = number(script);
    item.time_ns = number(script);
    item.duration_ns = number(script);
    for (const struct item_field *field = item_fields[item.kind]; field->type; field++) {
        uint32_t id = 0;
        if (field->type == FIELD_STRING)
            TRY(string(script, &id));
        item_set(&item, field, field->type == FIELD_STRING ? id : number(script));
    }
    size_t depth = script->frames.count;
    script->frames.count = 0;
    return recording_writer_add_item(script->writer, &item, script->frames.items, depth);
}

static struct error *do_flush(struct script *script)
{
    return recording_writer_flush(script->writer, number(script));
}

static struct error *do_finish(struct script *script)
{
    return recording_writer_finish(script->writer, number(script));
}

static const struct {
    const char *name;
    struct error *(*run)(struct script *script);
} verbs[] = {
    {"frame", do_frame},       {"sample", do_sample}, {"thread", do_thread}, {"labels", do_labels},
    {"count", do_count},       {"flush", do_flush},   {"start", do_start},   {"type", do_type},
    {"finish", do_finish},     {"fact", do_fact},     {"warn", do_warn},     {"item", do_item},
    {"duration", do_duration},
};

static struct error *run_script(void)
{
    CLEANUP(script_deinit) struct script script = {0};
    TRY(profile_init(&script.profile));
    AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        script.fields = line;
        const char *verb = text(&script);
        size_t i = 0;
        while (i < ARRAY_SIZE(verbs) && strcmp(verbs[i].name, verb) != 0)
            i++;
        TRY(i < ARRAY_SIZE(verbs) ? verbs[i].run(&script) : error_new("no verb '%s'", verb));
    }
    return NULL;
}

int main(void)
{
    /* A limit on the file's size stands for a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    struct error *error = run_script();
    if (!error)
        return 0;
    fprintf(stderr, "%s\n", error->message);
    error_free(error);
    return 1;
}
