#include "import/rocprof_input.h"

#include <inttypes.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/macros.h"
#include "import/lines.h"

/* A message quotes so much of a line. */
#define QUOTED(span) (int)MIN(span_size(span), 60), (span).start

void rocprof_input_deinit(struct rocprof_input *input)
{
    for (size_t i = 0; i < input->passes.count; i++)
        vec_deinit(&input->passes.items[i]);
    vec_deinit(&input->passes);
    vec_deinit(&input->kernels);
    vec_deinit(&input->gpus);
    run_info_deinit(&input->notes);
    arena_deinit(&input->names);
}

static bool separates(char character)
{
    return is_blank(character) || character == ',' || character == ';';
}

/* Takes a name off `list`. Quotes keep its spaces and commas, and so do the slashes of a perf event
 * such as cpu/event=0xc0,umask=1/. False at the end. */
static bool take_name(struct span *list, struct span *ret)
{
    while (!span_is_empty(*list) && separates(*list->start))
        list->start++;
    if (span_is_empty(*list))
        return false;
    if (*list->start == '"' || *list->start == '\'') {
        char quote = *list->start++;
        *ret = span_take_until(list, quote);
        return true;
    }
    const char *at = list->start;
    for (bool in_slashes = false; at < list->end && !is_blank(*at); at++) {
        in_slashes ^= *at == '/';
        if (!in_slashes && separates(*at))
            break;
    }
    *ret = (struct span){list->start, at};
    list->start = at;
    return true;
}

static struct error *add_names(struct rocprof_input *input, struct span list, name_list *names)
{
    for (struct span name; take_name(&list, &name);) {
        bool is_new = !span_is_empty(name);
        VEC_FOREACH (known, names)
            is_new &= !span_equals(name, *known);
        if (!is_new)
            continue;
        if (names->count == MAX_ROCPROF_NAMES)
            return error_new("more names than the limit of %d", MAX_ROCPROF_NAMES);
        const char *copy = arena_copy(&input->names, name.start, span_size(name));
        TRY_ALLOC(copy && vec_push(names, copy));
    }
    return NULL;
}

static struct error *read_pass(struct rocprof_input *input, struct span list)
{
    CLEANUP(vec_deinit) name_list pass = {0};
    TRY(add_names(input, list, &pass));
    if (!pass.count)
        return NULL;
    if (input->passes.count == MAX_ROCPROF_PASSES)
        return error_new("more passes than the limit of %d", MAX_ROCPROF_PASSES);
    TRY_ALLOC(vec_push(&input->passes, pass));
    pass = (name_list){0};
    return NULL;
}

static struct error *read_kernels(struct rocprof_input *input, struct span list)
{
    return add_names(input, list, &input->kernels);
}

static struct error *read_gpus(struct rocprof_input *input, struct span list)
{
    for (struct span word; take_name(&list, &word);) {
        uint64_t number;
        if (!span_to_u64(word, 10, &number) || number > UINT32_MAX)
            return error_new("gpu: takes numbers of devices, not '%.*s'", QUOTED(word));
        if (input->gpus.count == MAX_ROCPROF_NAMES)
            return error_new("more devices than the limit of %d", MAX_ROCPROF_NAMES);
        TRY_ALLOC(vec_push(&input->gpus, number));
    }
    return NULL;
}

static struct error *read_range(struct rocprof_input *input, struct span text)
{
    input->first = input->end = 0;
    if (span_is_empty(text))
        return NULL;
    struct span rest = text, first = span_trim(span_take_until(&rest, ':')), end = span_trim(rest);
    if ((!span_is_empty(first) && !span_to_u64(first, 10, &input->first)) ||
        (!span_is_empty(end) && !span_to_u64(end, 10, &input->end)))
        return error_new("range: takes 3:9, 3: or 3, not '%.*s'", QUOTED(text));
    if (!span_is_empty(end) && input->end <= input->first)
        return error_new("the range %.*s holds no launch: its end is not part of it", QUOTED(text));
    if (!span_find(text, ':'))
        input->end = input->first + 1;
    return NULL;
}

static const struct {
    const char *key;
    /* NULL for what rocprof knows and has no meaning here. */
    struct error *(*read)(struct rocprof_input *input, struct span value);
} keys[] = {
    {"pmc", read_pass}, {"range", read_range}, {"kernel", read_kernels},
    {"gpu", read_gpus}, {"hsa", NULL},         {"sqtt", NULL},
    {"att", NULL},
};

static struct error *read_line(struct rocprof_input *input, struct span line)
{
    struct span value = line, key = span_trim(span_take_until(&value, ':'));
    for (size_t i = 0; span_find(line, ':') && i < ARRAY_SIZE(keys); i++) {
        if (span_size(key) != strlen(keys[i].key) ||
            strncasecmp(key.start, keys[i].key, span_size(key)) != 0)
            continue;
        if (keys[i].read)
            return keys[i].read(input, span_trim(value));
        return run_info_warn(&input->notes, "the input file's %s: lines are left out.",
                             keys[i].key);
    }
    if (strchr("<{", *line.start) || span_equals(key, "jobs"))
        return error_new("this is rocprof's XML, JSON or YAML form; give the text form, with lines "
                         "such as 'pmc: NAME NAME'");
    return error_new("a line begins with pmc:, range:, kernel: or gpu:, not '%.*s'", QUOTED(line));
}

/* Text that was copied from a page has no-break spaces and curly quotes. */
static void append_plain(struct buffer *out, struct span text)
{
    static const struct {
        const char *spelling;
        char plain;
    } characters[] = {
        {"\u00a0", ' '},  {"\u202f", ' '}, {"\u200b", ' '}, {"\u2018", '\''},
        {"\u2019", '\''}, {"\u201c", '"'}, {"\u201d", '"'},
    };
    while (!span_is_empty(text)) {
        size_t i = 0;
        while (i < ARRAY_SIZE(characters) && !span_take_prefix(&text, characters[i].spelling))
            i++;
        buffer_append_byte(out, i < ARRAY_SIZE(characters) ? characters[i].plain : *text.start++);
    }
}

struct error *rocprof_input_read(struct rocprof_input *input, const char *path)
{
    AUTO(stream_close) struct stream *stream = NULL;
    TRY(stream_open(path, &stream));
    struct line_reader lines = {stream};
    CLEANUP(buffer_deinit) struct buffer plain = {0};
    for (struct span line;; plain.size = 0) {
        TRY(line_reader_next(&lines, &line));
        if (!line.start)
            break;
        append_plain(&plain, span_take_until(&line, '#'));
        line = span_trim(span_of(buffer_string(&plain)));
        TRY(buffer_check(&plain));
        struct error *error = span_is_empty(line) ? NULL : read_line(input, line);
        if (error)
            return error_wrap(error, "%s:%" PRIu64, stream_name(stream), lines.number);
    }
    if (input->passes.count)
        return NULL;
    return run_info_warn(&input->notes, "%s names no counter: it needs a line 'pmc: NAME'.",
                         stream_name(stream));
}

struct error *rocprof_input_parse_list(struct rocprof_input *input, const char *list)
{
    size_t before = input->passes.count;
    TRY(read_pass(input, span_of(list)));
    return input->passes.count > before ? NULL : error_usage("the list of counters is empty");
}

bool rocprof_input_selects(const struct rocprof_input *input, uint64_t index, const char *kernel,
                           uint32_t gpu)
{
    bool has_name = !input->kernels.count, has_gpu = !input->gpus.count;
    VEC_FOREACH (part, &input->kernels)
        has_name |= strstr(kernel, *part) != NULL;
    VEC_FOREACH (number, &input->gpus)
        has_gpu |= *number == gpu;
    return has_name && has_gpu && index >= input->first && (!input->end || index < input->end);
}
