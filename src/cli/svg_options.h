/* The options of the SVG flame graph, which `export` and `diff` share. */
#pragma once

#include "cli/options.h"
#include "export/svg.h"

/* They fill a struct svg_options. */
#define SVG_OPTIONS_TITLE "For SVG, as in flamegraph.pl"
extern const struct option_spec svg_option_specs[];
