/* A flame graph as one SVG file that zooms and searches by itself. */
#pragma once

#include "export/exporter.h"
#include "query/diff.h"

/* The options of flamegraph.pl, under its names. NULL or 0 is the default. */
struct svg_options {
    const char *title, *subtitle, *notes, *countname, *nametype, *fonttype, *colors, *bgcolors;
    /* In pixels, or with "%" a share of the whole. */
    const char *minwidth;
    uint64_t width, height;
    double fontsize, fontwidth, factor;
    /* `hash` changes nothing: colours always follow from names. */
    bool hash, inverted, reverse, flamechart, negate;
};

/* An option that makes no sense is an ERROR_USAGE. */
MUST_USE struct error *svg_check_options(const struct svg_options *options);

/* The differential graph of a comparison. `options->flamechart` does not apply. */
MUST_USE struct error *svg_write_diff(const struct diff *diff, const struct svg_options *options,
                                      struct output *out);
