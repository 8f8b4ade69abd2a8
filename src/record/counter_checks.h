/* The findings of the checkup that are about counters. */
#pragma once

#include "record/checkup.h"
#include "source/engine.h"

void check_hardware_events(const struct engine_settings *settings, struct finding *ret);
void check_system_events(const struct engine_settings *settings, struct finding *ret);
void check_event_names(const struct engine_settings *settings, struct finding *ret);
void check_proc_figures(const struct engine_settings *settings, struct finding *ret);
