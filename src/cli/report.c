#include "report/report.h"

#include "base/text.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "cli/terminal.h"

struct settings {
    const char *output;
    struct reading_options reading;
};

static const struct option_spec options[] = {
    {"output", 'o', OPTION_STRING, offsetof(struct settings, output), "FILE",
     "write to FILE; the default is standard output or, if that is a terminal, the first input's "
     "name with the ending .html"},
    {NULL},
};

/* "runs/app.heat" gives "app.html". */
static const char *name_after(const char *input, struct buffer *out)
{
    const char *base = path_base(input), *dot = strrchr(base, '.');
    int length = (int)(dot ? (size_t)(dot - base) : strlen(base));
    if (!length || *base == '.' || *base == '-')
        return "profile.html";
    buffer_printf(out, "%.*s.html", length, base);
    return buffer_string(out);
}

static struct error *run(void *parsed, const string_list *operands, int *ret_status)
{
    const struct settings *settings = parsed;
    CLEANUP(buffer_deinit) struct buffer default_path = {0}, title = {0};
    const char *path = settings->output;
    if (!path && operands->count && isatty(STDOUT_FILENO))
        path = name_after(operands->items[0], &default_path);
    VEC_FOREACH (input, operands)
        buffer_printf(&title, "%s%s", title.size ? ", " : "", input_title(*input));
    TRY(buffer_check(&default_path) ?: buffer_check(&title));
    TRY(inputs_check_output(path, operands->items, operands->count));

    CLEANUP(query_deinit) struct query query = {0};
    TRY(inputs_load(&settings->reading, operands->items, operands->count,
                    (struct load_request){.all_values = true}, &query));
    CLEANUP(output_deinit) struct output out = {0};
    TRY(output_open(&out, path));
    TRY(report_write(&query, buffer_string(&title), &out));
    TRY(output_finish(&out));
    if (path != settings->output)
        terminal_message("wrote %s; open it in a browser", path);
    return NULL;
}

const struct command report_command = {
    .name = "report",
    .summary = "write a flame graph and a table of functions as one HTML file",
    .usage = "INPUT... [-o FILE.html] [OPTIONS]",
    .description = "Merges the inputs into a page that needs no server and no network. It holds "
                   "every value, and\nopens on the one that --value names.\n",
    .examples = "  stackheat report profile.heat -o profile.html\n"
                "  stackheat report perf.data --by thread --from 2s -o steady.html\n",
    .groups =
        (const struct option_group[]){
            {"Options", options, 0},
            {READING_OPTIONS_TITLE, reading_option_specs, offsetof(struct settings, reading)},
            {NULL},
        },
    .settings_size = sizeof(struct settings),
    .run = run,
};
