/* The options that define and pick metrics. */
#pragma once

#include "cli/options.h"
#include "metric/load.h"

struct metric_options {
    string_list names, files, definitions, constants;
    const char *cpuid, *gpu_arch;
};

#define METRIC_OPTIONS_TITLE "Definitions of metrics"
extern const struct option_spec metric_option_specs[];

/* A zeroed one is empty. */
struct metric_choice {
    /* Linked. */
    struct metric_set set;
    metric_ids ids;
    /* Whether they are simply all the built-in ones. */
    bool is_default;
    /* Those of --metrics-file that describe events. */
    string_list event_files;
};

void metric_choice_deinit(struct metric_choice *choice);

static inline bool metric_options_given(const struct metric_options *options)
{
    return options->names.count || options->files.count || options->definitions.count ||
           options->constants.count;
}

/* Loads the built-in metrics and the user's, and picks those of -m or else the default ones. The
 * facts of `run` describe the machine. Both `options` and `run` must outlive `ret`, which is zeroed
 * beforehand and released on failure too. */
MUST_USE struct error *metric_options_load(const struct metric_options *options,
                                           const struct run_info *run, struct metric_choice *ret);
