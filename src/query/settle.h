/* For views that draw samples one by one, where a negative one has no place. */
#pragma once

#include "query/sample_log.h"

/* Replays the samples, with each that takes back another (model/sample.h) folded into that other.
 * What is left of a live heap thus stands at the time of its allocation. Amounts that come to 0 are
 * left out. */
MUST_USE struct error *sample_log_replay_settled(const struct sample_log *log,
                                                 struct sample_sink *next);
