/* The colours of the SVG flame graph, as 0xRRGGBB. A name always gets the same one. */
#pragma once

#include "model/profile.h"

struct palette;

/* NULL is the default. An unknown name is an ERROR_USAGE that lists the known ones. */
MUST_USE struct error *palette_find(const char *name, const struct palette **ret);

uint32_t palette_colour(const struct palette *palette, const char *name, enum frame_kind kind);

/* `name` is a colour's name, "#rrggbb", or NULL for what suits the palette. */
MUST_USE struct error *palette_background(const struct palette *palette, const char *name,
                                          uint32_t *ret);

/* From blue at -1 through white to red at 1. */
uint32_t colour_of_change(double change);
