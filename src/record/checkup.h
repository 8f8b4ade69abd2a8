/* Finds out, by trying, what works for this user on this machine. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

enum verdict {
    VERDICT_WORKS,
    VERDICT_LIMITED,
    VERDICT_MISSING,
};

struct finding {
    const char *subject;
    enum verdict verdict;
    /* The remedy is empty if there is nothing to do. */
    char detail[256], remedy[256];
};

#define SAY(field, ...) snprintf(field, sizeof(field), __VA_ARGS__)

struct checkup {
    VEC(struct finding) findings;
    /* The engine that `record -- COMMAND` takes for an ordinary program; NULL if none can run. */
    const char *engine;
};

/* Release `ret->findings` with vec_deinit(), also after a failure. */
MUST_USE struct error *checkup_run(struct checkup *ret);
