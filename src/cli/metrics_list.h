/* `stackheat metrics --list` */
#pragma once

#include "cli/metric_options.h"
#include "codec/output.h"

MUST_USE struct error *metrics_list_text(const struct metric_choice *choice, struct output *out);
MUST_USE struct error *metrics_list_csv(const struct metric_choice *choice, struct output *out);
MUST_USE struct error *metrics_list_json(const struct metric_choice *choice, struct output *out);
