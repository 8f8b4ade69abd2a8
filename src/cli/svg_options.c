#include "cli/svg_options.h"

#define FIELD(name) offsetof(struct svg_options, name)

const struct option_spec svg_option_specs[] = {
    {"title", 0, OPTION_STRING, FIELD(title), "TEXT", "the heading"},
    {"subtitle", 0, OPTION_STRING, FIELD(subtitle), "TEXT", "a second heading"},
    {"notes", 0, OPTION_STRING, FIELD(notes), "TEXT", "kept in the file, not drawn"},
    {"width", 0, OPTION_COUNT, FIELD(width), "PIXELS", "of the picture; the default is 1200"},
    {"height", 0, OPTION_COUNT, FIELD(height), "PIXELS", "of each frame; the default is 16"},
    {"minwidth", 0, OPTION_STRING, FIELD(minwidth), "PIXELS[%]",
     "leave out narrower frames; the default is 0.1 pixels"},
    {"fonttype", 0, OPTION_STRING, FIELD(fonttype), "FONT", "the default is Verdana"},
    {"fontsize", 0, OPTION_NUMBER, FIELD(fontsize), "PIXELS", "the default is 12"},
    {"fontwidth", 0, OPTION_NUMBER, FIELD(fontwidth), "RATIO",
     "of an average character to the font's size; the default is 0.59"},
    {"factor", 0, OPTION_NUMBER, FIELD(factor), "NUMBER", "multiply the amounts shown by this"},
    {"countname", 0, OPTION_STRING, FIELD(countname), "TEXT",
     "show amounts as plain numbers of this, such as samples"},
    {"nametype", 0, OPTION_STRING, FIELD(nametype), "TEXT",
     "what frames are; the default is 'Function:'"},
    {"colors", 0, OPTION_STRING, FIELD(colors), "PALETTE",
     "hot (the default), mem, io, wakeup, chain, java, js, perl, red, green, blue, aqua, yellow, "
     "purple or orange"},
    /* flamegraph.pl takes abbreviations, and its own examples use these. */
    {"color", 0, OPTION_STRING, FIELD(colors), "PALETTE", NULL},
    {"bgcolor", 0, OPTION_STRING, FIELD(bgcolors), "COLOR", NULL},
    {"bgcolors", 0, OPTION_STRING, FIELD(bgcolors), "COLOR",
     "yellow, blue, green, grey or #rrggbb"},
    {"hash", 0, OPTION_FLAG, FIELD(hash), NULL, "colour by name, which is always done"},
    {"cp", 0, OPTION_FLAG, FIELD(hash), NULL, NULL},
    {"inverted", 0, OPTION_FLAG, FIELD(inverted), NULL, "the root at the top"},
    {"reverse", 0, OPTION_FLAG, FIELD(reverse), NULL, "merge stacks from their leaves"},
    {"flamechart", 0, OPTION_FLAG, FIELD(flamechart), NULL,
     "keep samples in order of time; folded stacks go from the last line to the first"},
    {"negate", 0, OPTION_FLAG, FIELD(negate), NULL, "swap red and blue in a differential graph"},
    {NULL},
};
