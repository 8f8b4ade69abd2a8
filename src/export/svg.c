/* Each frame is `<g><title/><rect/><text/></g>`, as in flamegraph.pl's files, which other scripts
 * read. viewer/svg.ts lays the frames out again on a zoom, from their data attributes. */
#include "export/svg.h"

#include <math.h>

#include "base/macros.h"
#include "codec/xml_text.h"
#include "export/svg_colours.h"
#include "export/svg_layout.h"
#include "query/amount.h"
#include "query/quality.h"
#include "svg_assets.h"

enum {
    MARGIN = 10,
    LABEL_INSET = 3,
    MIN_WIDTH = 100,
    MAX_SIZE = 1000000,
    /* Of the bar that shows a frame's change in total. */
    BAR_HEIGHT = 3,
    /* Under a differential graph, whose frames are mostly white. */
    NEUTRAL_BACKGROUND = 0xf0f0f0,
};
/* How much of its colour a change within the noise keeps. */
#define NOISE_STRENGTH 0.3

struct picture {
    /* With the defaults filled in. */
    struct svg_options options;
    const struct palette *palette;
    uint32_t background;
    double character_width;
    struct flame_source source;
    bool differential;
    /* NULL unless it is a comparison that was tested. */
    const struct diff *diff;
    const char *unit;
    /* The lines under the title, each ended by a NUL. */
    struct buffer captions;
    size_t caption_count;

    flame_boxes boxes;
    double pixels_per_amount, greatest_self_change;
    /* Where the frames begin and end, from the top. */
    double top, bottom;
    struct output *out;
};

static void picture_deinit(struct picture *picture)
{
    buffer_deinit(&picture->captions);
    vec_deinit(&picture->boxes);
}

static struct error *picture_init(struct picture *picture, const struct svg_options *given)
{
    struct svg_options *options = &picture->options;
    *options = given ? *given : (struct svg_options){0};
    options->width = options->width ?: 1200;
    options->height = options->height ?: 16;
    options->fontsize = options->fontsize ?: 12;
    options->fontwidth = options->fontwidth ?: 0.59;
    options->factor = options->factor ?: 1;
    options->fonttype = options->fonttype ?: "Verdana";
    options->nametype = options->nametype ?: "Function:";
    options->minwidth = options->minwidth ?: "0.1";
    if (options->width < MIN_WIDTH || options->width > MAX_SIZE)
        return error_usage("--width takes from %d to %d pixels", MIN_WIDTH, MAX_SIZE);
    if (options->height < 2 || options->height > MAX_SIZE)
        return error_usage("--height takes from 2 to %d pixels", MAX_SIZE);
    if (options->fontsize < 1 || options->fontsize > MAX_SIZE)
        return error_usage("--fontsize takes from 1 to %d pixels", MAX_SIZE);
    if (options->fontwidth < 0 || options->factor < 0)
        return error_usage("--fontwidth and --factor take a number above 0");
    picture->character_width = options->fontsize * options->fontwidth;

    char *end;
    double least = strtod(options->minwidth, &end);
    if (end == options->minwidth || (*end && strcmp(end, "%") != 0) || !(least >= 0))
        return error_usage("--minwidth takes pixels or a percentage, such as 0.5 or 1%%, not '%s'",
                           options->minwidth);
    picture->source.min_share = least / (*end ? 100 : (double)options->width - 2 * MARGIN);
    picture->source.reversed = options->reverse;
    TRY(palette_find(options->colors, &picture->palette));
    return palette_background(picture->palette, options->bgcolors, &picture->background);
}

struct error *svg_check_options(const struct svg_options *options)
{
    return picture_init(&(struct picture){0}, options);
}

/* Breaks it into lines at spaces, since SVG does not. */
static void add_caption(struct picture *picture, const char *lead, const char *text)
{
    struct buffer *captions = &picture->captions;
    size_t line = captions->size, space = 0;
    if (!text || !*text)
        return;
    buffer_printf(captions, "%s%s%c", lead, text, '\0');
    picture->caption_count++;
    double columns = (double)picture->options.width / picture->character_width;
    for (size_t at = line; at < captions->size; at++) {
        space = captions->data[at] == ' ' ? at : space;
        if ((double)(at - line) > columns && space > line) {
            captions->data[space] = '\0';
            line = space + 1;
            picture->caption_count++;
        }
    }
}

static struct error *add_run_captions(struct picture *picture, const char *lead,
                                      const struct run_info *run)
{
    CLEANUP(buffer_deinit) struct buffer quality = {0};
    quality_describe(run, &quality);
    add_caption(picture, lead, buffer_string(&quality));
    VEC_FOREACH (warning, &run->warnings)
        add_caption(picture, lead, *warning);
    return buffer_check(&quality);
}

static void write_amount(const struct picture *picture, double amount)
{
    const char *countname = picture->options.countname, *unit = picture->unit;
    struct amount_text readable =
        amount_readable(amount * picture->options.factor, countname ? UNIT_COUNT : unit);
    output_string(picture->out, readable.text);
    if (!strchr(readable.text, ' ')) {
        output_byte(picture->out, ' ');
        xml_write_string(picture->out, countname ?: unit);
    }
}

static void write_change(const struct picture *picture, const char *label, const double amounts[2])
{
    double change = amounts[AFTER] - amounts[BEFORE];
    const char *unit = picture->options.countname ? UNIT_COUNT : picture->unit;
    output_printf(picture->out, "; %s %s%s", label, change > 0 ? "+" : "",
                  amount_readable(change * picture->options.factor, unit).text);
    if (change != 0 && amounts[BEFORE] > 0)
        output_printf(picture->out, ", %+.1f%%", 100 * change / amounts[BEFORE]);
}

/* NULL for the root, a process, and in a graph that is no tested comparison. */
static const struct function_change *function_of(const struct picture *picture,
                                                 const struct flame_box *box)
{
    return picture->diff && box->depth ? diff_function(picture->diff, box->name) : NULL;
}

static void write_details(const struct picture *picture, const struct flame_box *box)
{
    double whole = picture->boxes.items[0].total[AFTER];
    output_string(picture->out, " (");
    write_amount(picture, box->total[AFTER]);
    output_printf(picture->out, ", %.2f%%", whole ? 100 * box->total[AFTER] / whole : 0);
    if (picture->differential) {
        write_change(picture, "total", box->total);
        if (!picture->source.reversed)
            write_change(picture, "self", box->self);
    }
    const struct function_change *function = function_of(picture, box);
    if (function && function_change_is_significant(function))
        output_printf(picture->out, "; the function %s", function_change_status(function));
    else if (function)
        output_string(picture->out, "; within the noise");
    output_byte(picture->out, ')');
}

/* What a colour shows: the change, less the part that a comparison puts down to the machine. */
static double excess_of(const struct picture *picture, const double amounts[2])
{
    double drift = picture->diff && !isnan(picture->diff->drift) ? picture->diff->drift : 0;
    return amounts[AFTER] - amounts[BEFORE] * (1 + drift);
}

/* In a reversed graph all of a frame's amount is some function's self. */
static double self_change(const struct picture *picture, const struct flame_box *box)
{
    return excess_of(picture, picture->source.reversed && box->depth ? box->total : box->self);
}

static uint32_t change_colour(const struct picture *picture, const struct flame_box *box,
                              double change)
{
    const struct function_change *function = function_of(picture, box);
    if (picture->diff && !(function && function_change_is_significant(function)))
        change *= NOISE_STRENGTH;
    return colour_of_change(picture->options.negate ? -change : change);
}

static void write_fill(const struct picture *picture, const struct flame_box *box, const char *name)
{
    uint32_t colour;
    if (picture->differential) {
        double change = self_change(picture, box);
        colour = change_colour(picture, box, change ? change / picture->greatest_self_change : 0);
    } else if (!strcmp(name, MARKER_TRUNCATED) || !strcmp(name, MARKER_UNSAMPLED)) {
        output_string(picture->out, "url(#hatching)");
        return;
    } else {
        const struct query *query = picture->source.columns[AFTER].query;
        const struct frame *frame = profile_frame(
            &query->profile, box->depth ? query->names.first_frame.items[box->name] : 0);
        colour = palette_colour(picture->palette, name,
                                profile_function(&query->profile, frame->function)->kind);
    }
    output_printf(picture->out, "#%06x", colour);
}

static void write_frame(const struct picture *picture, const struct flame_box *box)
{
    const struct svg_options *options = &picture->options;
    struct output *out = picture->out;
    const char *name = box->depth ? intern_get(picture->source.names, box->name) : "all";
    size_t name_size = box->depth ? intern_size(picture->source.names, box->name) : strlen(name);
    double amount = flame_width(&picture->source, box->total), row = (double)options->height;
    double x = MARGIN + box->start * picture->pixels_per_amount;
    double width = amount * picture->pixels_per_amount, height = row - 1;
    double y = options->inverted ? picture->top + box->depth * row
                                 : picture->bottom - (box->depth + 1) * row;

    output_printf(out, "<g data-depth=\"%u\" data-start=\"%.15g\" data-width=\"%.15g\"><title>",
                  box->depth, box->start, amount);
    xml_write_text(out, name, name_size);
    write_details(picture, box);
    output_printf(out, "</title><rect x=\"%.2f\" y=\"%.0f\" width=\"%.2f\" height=\"%.0f\" fill=\"",
                  x, y, width, height);
    write_fill(picture, box, name);
    output_string(out, "\" rx=\"2\"/>");
    double excess = excess_of(picture, box->total);
    if (picture->differential && excess != 0) {
        double size = fmax(box->total[BEFORE], box->total[AFTER]);
        double change = copysign(sqrt(fabs(excess) / size), excess);
        output_printf(out,
                      "<rect class=\"bar\" x=\"%.2f\" y=\"%.0f\" width=\"%.2f\" height=\"%d\" "
                      "fill=\"#%06x\"/>",
                      x, y + height - BAR_HEIGHT, width, BAR_HEIGHT,
                      change_colour(picture, box, change));
    }
    output_printf(out, "<text x=\"%.2f\" y=\"%.1f\">", x + LABEL_INSET,
                  y + height / 2 + options->fontsize * 0.3);
    xml_write_fitted(out, name, name_size, (width - LABEL_INSET) / picture->character_width);
    output_string(out, "</text></g>\n");
}

static void write_line(const struct picture *picture, const char *attributes, double x, double y,
                       const char *text)
{
    output_printf(picture->out, "<text %s x=\"%.0f\" y=\"%.0f\">", attributes, x, y);
    xml_write_string(picture->out, text);
    output_string(picture->out, "</text>\n");
}

static void write_head(const struct picture *picture, double height)
{
    const struct svg_options *options = &picture->options;
    struct output *out = picture->out;
    double width = (double)options->width;
    output_printf(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%.0f\" height=\"%.0f\" "
                  "viewBox=\"0 0 %.0f %.0f\" font-size=\"%g\" font-family=\"",
                  width, height, width, height, options->fontsize);
    xml_write_string(out, options->fonttype);
    output_string(out, ", sans-serif\">\n");
    if (options->notes) {
        output_string(out, "<desc>");
        xml_write_string(out, options->notes);
        output_string(out, "</desc>\n");
    }
    output_printf(
        out,
        "<style>%s</style>\n<defs><pattern id=\"hatching\" width=\"6\" height=\"6\" "
        "patternUnits=\"userSpaceOnUse\" patternTransform=\"rotate(45)\">"
        "<path d=\"M0 0h6v6H0z\" fill=\"#e4e4e4\"/><path d=\"M0 0h2v6H0z\" fill=\"#b8b8b8\"/>"
        "</pattern></defs>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#%06x\"/>\n",
        svg_css, picture->background);
}

/* The controls are named by the script, so a viewer without scripts shows none. */
static void write_headings(const struct picture *picture, double line)
{
    const struct svg_options *options = &picture->options;
    double width = (double)options->width, y = 1.5 * line;
    const char *title = picture->differential ? "Differential Flame Graph"
                        : options->flamechart ? "Flame Chart"
                        : options->inverted   ? "Icicle Graph"
                                              : "Flame Graph";
    write_line(picture, "id=\"title\"", width / 2, y, options->title ?: title);
    write_line(picture, "id=\"unzoom\"", MARGIN, y, "");
    write_line(picture, "id=\"search\"", width - MARGIN, y, "");
    y += line / 4;
    const char *caption = picture->captions.data;
    for (size_t i = 0; i < picture->caption_count; i++, caption += strlen(caption) + 1)
        write_line(picture, "class=\"caption\"", width / 2, y += line, caption);
    write_line(picture, "id=\"details\"", MARGIN, picture->bottom + line, "");
    write_line(picture, "id=\"matched\"", width - MARGIN, picture->bottom + line, "");
}

static struct error *draw(struct picture *picture)
{
    const struct svg_options *options = &picture->options;
    TRY((options->flamechart ? flame_lay_out_chart : flame_lay_out_graph)(&picture->source,
                                                                          &picture->boxes));
    double whole = flame_width(&picture->source, picture->boxes.items[0].total);
    if (whole == 0) {
        add_caption(picture, "", "No samples: there is nothing to draw.");
        picture->boxes.count = 0;
    }
    TRY(buffer_check(&picture->captions));
    uint32_t rows = 0;
    VEC_FOREACH (box, &picture->boxes) {
        rows = MAX(rows, box->depth + 1);
        picture->greatest_self_change =
            fmax(picture->greatest_self_change, fabs(self_change(picture, box)));
    }
    double line = ceil(options->fontsize * 1.4);
    picture->pixels_per_amount = whole ? ((double)options->width - 2 * MARGIN) / whole : 0;
    picture->top = ceil(line * (2.5 + (double)picture->caption_count));
    picture->bottom = picture->top + (double)rows * (double)options->height;

    write_head(picture, picture->bottom + 2 * line);
    write_headings(picture, line);
    output_printf(picture->out, "<g id=\"frames\"%s data-character=\"%g\" data-nametype=\"",
                  picture->differential ? " class=\"differential\"" : "", picture->character_width);
    xml_write_string(picture->out, options->nametype);
    output_string(picture->out, "\">\n");
    VEC_FOREACH (box, &picture->boxes)
        write_frame(picture, box);
    output_printf(picture->out, "</g>\n<script><![CDATA[%s]]></script>\n</svg>\n", svg_js);
    return NULL;
}

static void make_differential(struct picture *picture, bool both_sides_wide)
{
    picture->differential = true;
    if (!picture->options.bgcolors)
        picture->background = NEUTRAL_BACKGROUND;
    picture->source.both_sides_wide = both_sides_wide;
    add_caption(picture,
                picture->options.negate ? "Blue grew, red shrank. " : "Red grew, blue shrank. ",
                both_sides_wide ? "Fill: self. Underline: total. Width: before and after together."
                                : "Fill: self. Underline: total. Width: after.");
}

/* Counts go by their value's name, such as "page-faults", unless they are plain samples. */
static void name_amounts(struct picture *picture, const struct query *query, uint32_t type)
{
    const char *name = query_value_name(query, type);
    picture->unit = query_value_unit(query, type);
    if (!picture->options.countname && !strcmp(picture->unit, UNIT_COUNT)) {
        bool plain = !strcmp(name, VALUE_CPU_SAMPLES) || !strcmp(name, VALUE_BEFORE) ||
                     !strcmp(name, VALUE_AFTER);
        picture->options.countname = plain ? "samples" : name;
    }
}

static struct error *svg_write(const struct query *query, const void *options, struct output *out)
{
    CLEANUP(picture_deinit) struct picture picture = {.out = out};
    TRY(picture_init(&picture, options));
    add_caption(&picture, "", picture.options.subtitle);
    TRY(add_run_captions(&picture, "", &query->profile.run));
    name_amounts(&picture, query, query->value);

    struct tree_column *columns = picture.source.columns;
    picture.source.names = &query->names.texts;
    columns[AFTER] = tree_column_of(query, query->value);
    uint32_t types[2];
    if (diff_find_columns(query, types)) {
        columns[BEFORE] = tree_column_of(query, types[BEFORE]);
        columns[AFTER] = tree_column_of(query, types[AFTER]);
        make_differential(&picture, false);
    } else if (tree_column_of_negative(query, query->value, &columns[BEFORE])) {
        make_differential(&picture, true);
    } else {
        columns[BEFORE].scale = 0;
    }
    return draw(&picture);
}

struct error *svg_write_diff(const struct diff *diff, const struct svg_options *options,
                             struct output *out)
{
    CLEANUP(picture_deinit) struct picture picture = {.diff = diff, .out = out};
    TRY(picture_init(&picture, options));
    picture.options.flamechart = false;
    add_caption(&picture, "", picture.options.subtitle);
    const struct diff_input *before = &diff->sides[BEFORE].input,
                            *after = &diff->sides[AFTER].input;
    TRY(add_run_captions(&picture, "Before: ", &before->query->profile.run));
    if (after->query != before->query)
        TRY(add_run_captions(&picture, "After: ", &after->query->profile.run));
    name_amounts(&picture, after->query, after->type);

    picture.source.names = &diff->names;
    picture.source.columns[BEFORE] = diff_column(diff, BEFORE);
    picture.source.columns[AFTER] = diff_column(diff, AFTER);
    make_differential(&picture, true);
    add_caption(&picture, diff->options.normalize ? "Before is scaled to the total after. " : "",
                "Changes within the noise are pale.");
    return draw(&picture);
}

static struct error *svg_prepare(const void *options, unsigned *details)
{
    if (options && ((const struct svg_options *)options)->flamechart)
        *details |= DETAIL_SAMPLES;
    return svg_check_options(options);
}

const struct exporter svg_exporter = {
    .name = "svg",
    .extensions = {".svg"},
    .prepare = svg_prepare,
    .write = svg_write,
};
