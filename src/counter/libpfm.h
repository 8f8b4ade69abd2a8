/* Event names of libpfm4. The library is large, so it is loaded when it is first asked. */
#pragma once

#include "counter/pmu.h"

#define LIBPFM_LIBRARY "libpfm.so.4"

bool libpfm_loads(void);

/* Sets the PMUs, type and configuration. False if the library or the name is unknown here. */
bool libpfm_find(const struct pmu_list *pmus, const char *name, struct event_code *code);
