/* The options of `record` for GPUs. */
#pragma once

#include "cli/metric_options.h"
#include "record/gpu/plan.h"

struct gpu_options {
    bool enabled;
    string_list counters;
    const char *mode, *input;
};

extern const struct option_spec gpu_option_specs[];

static inline bool gpu_options_given(const struct gpu_options *options)
{
    return options->enabled || options->counters.count || options->mode || options->input;
}

/* A zeroed one is empty. */
struct gpu_choice {
    struct gpu_plan plan;

    /* Private: what the plan's names belong to. */
    struct run_info machine;
    struct metric_choice metrics;
};

void gpu_choice_deinit(struct gpu_choice *choice);

/* `definitions` must outlive `ret`, which is zeroed beforehand and released on failure too. */
MUST_USE struct error *gpu_options_load(const struct gpu_options *options,
                                        const struct metric_options *definitions,
                                        struct gpu_choice *ret);
