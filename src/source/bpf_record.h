/* Turns the records of the BPF programs into events. */
#pragma once

#include "source/bpf_ring.h"
#include "source/engine.h"

/* A process that the tracker does not know is announced before its first event. */
MUST_USE struct error *bpf_record_deliver(struct bpf_ring *ring,
                                          const struct bpf_record_header *header,
                                          const struct engine_settings *settings);
