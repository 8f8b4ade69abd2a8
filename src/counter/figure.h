/* The figures that need no PMU. Several sources may know one; the first to offer it counts. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum figure {
    FIGURE_CPU_TIME,
    FIGURE_USER_TIME,
    FIGURE_KERNEL_TIME,
    FIGURE_RUN_QUEUE_TIME,
    FIGURE_CONTEXT_SWITCHES,
    FIGURE_MIGRATIONS,
    FIGURE_PAGE_FAULTS,
    FIGURE_MINOR_FAULTS,
    FIGURE_MAJOR_FAULTS,
    FIGURE_STORAGE_READ,
    FIGURE_STORAGE_WRITE,
    FIGURE_IO_READ,
    FIGURE_IO_WRITE,
    FIGURE_MEMORY,
    FIGURE_CPU_PRESSURE,
    FIGURE_MEMORY_PRESSURE,
    FIGURE_MEMORY_PRESSURE_FULL,
    FIGURE_IO_PRESSURE,
    FIGURE_IO_PRESSURE_FULL,
    FIGURE_THROTTLED_TIME,
    FIGURE_THROTTLED_PERIODS,
    FIGURE_QUOTA_PERIODS,
    FIGURE_HOST_TIME,
    FIGURE_HOST_USER_TIME,
    FIGURE_HOST_KERNEL_TIME,
    FIGURE_HOST_STEAL_TIME,
    FIGURE_HOST_IOWAIT_TIME,
    FIGURE_HOST_IDLE_TIME,
    FIGURE_HOST_MEMORY,
    FIGURE_COUNT,
};

/* Sets of figures are made of these. */
#define FIGURE_BIT(figure) (UINT64_C(1) << (figure))
#define FIGURE_RANGE(first, last) (FIGURE_BIT((last) + 1) - FIGURE_BIT(first))
#define ALL_FIGURES (FIGURE_BIT(FIGURE_COUNT) - 1)

struct figure_kind {
    const char *name, *unit;
    /* Why it is missing, if it is. */
    const char *absence;
    bool is_level;
};

extern const struct figure_kind figure_kinds[FIGURE_COUNT];

/* Totals since any fixed moment, and levels. */
struct figures {
    uint64_t wanted, known;
    int64_t values[FIGURE_COUNT];
};

static inline bool figures_lack(const struct figures *figures, enum figure figure)
{
    return figures->wanted & ~figures->known & FIGURE_BIT(figure);
}

/* A value below 0 is none. */
static inline void figures_offer(struct figures *figures, enum figure figure, int64_t value)
{
    if (value >= 0 && figures_lack(figures, figure)) {
        figures->values[figure] = value;
        figures->known |= FIGURE_BIT(figure);
    }
}
