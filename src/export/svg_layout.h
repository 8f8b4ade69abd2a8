/* Where each frame of a flame graph goes, in amounts, not yet in pixels. */
#pragma once

#include "query/call_tree.h"
#include "query/noise.h"

struct flame_source {
    const struct intern_table *names;
    /* By side. A plain graph has only AFTER; its other column has a scale of 0. */
    struct tree_column columns[2];
    /* A frame is as wide as both sides together, so that what vanished shows. Else as AFTER. */
    bool both_sides_wide;
    bool reversed;
    /* Frames narrower than this share of the whole are left out. */
    double min_share;
};

struct flame_box {
    uint32_t name, depth;
    double start;
    /* By side. */
    double total[2], self[2];
};

/* The root, which has no name, comes first, and each box before those that stand on it. */
typedef VEC(struct flame_box) flame_boxes;

static inline double flame_width(const struct flame_source *source, const double amounts[2])
{
    return amounts[AFTER] + (source->both_sides_wide ? amounts[BEFORE] : 0);
}

/* Equal stacks merge, and callees go in the order of their names. */
MUST_USE struct error *flame_lay_out_graph(const struct flame_source *source, flame_boxes *ret);

/* Samples stay in order, thread by thread, and only neighbours merge. Both columns are of one
 * query, which has DETAIL_SAMPLES. */
MUST_USE struct error *flame_lay_out_chart(const struct flame_source *source, flame_boxes *ret);
