/* The samples of a page, each with its time, stack, thread and labels. */
#pragma once

#include "report/stacks.h"

/* Writes the members from "samples" to "left_out_labels". `tree` may gain nodes. */
MUST_USE struct error *report_write_samples(struct report_writer *writer, struct page_tree *tree);
