/* rocprofiler's definitions come in a section for each GPU. A section has the metrics of its bases
 * too, and all share <global>. A metric without a formula is a counter. */
#include "base/cleanup.h"
#include "metric/rocprofiler_xml.h"

typedef VEC(const char *) section_list;

static struct error *add_section(section_list *sections, const char *name)
{
    VEC_FOREACH (section, sections) {
        if (!strcmp(*section, name))
            return NULL;
    }
    TRY_ALLOC(vec_push(sections, name));
    return NULL;
}

static bool has_section(const struct xml_document *document, const char *name)
{
    VEC_FOREACH (element, &document->elements) {
        if (!strcmp(element->section, name))
            return true;
    }
    return false;
}

static struct error *check_bases(const struct xml_document *document)
{
    VEC_FOREACH (element, &document->elements) {
        if (!element->name && element->base && !has_section(document, element->base))
            return definition_error(&element->file, element->place,
                                    error_new("there is no section <%.60s>", element->base));
    }
    return NULL;
}

/* The sections to load, those that take precedence first. */
static struct error *choose_sections(const struct xml_document *document, const char *arch,
                                     section_list *ret)
{
    if (!arch) {
        VEC_FOREACH (element, &document->elements)
            TRY(add_section(ret, element->section));
        return NULL;
    }
    if (!has_section(document, arch))
        return error_usage("there is no section <%s>", arch);
    TRY(add_section(ret, arch));
    for (size_t i = 0; i < ret->count; i++) {
        VEC_FOREACH (element, &document->elements) {
            if (!element->name && element->base && !strcmp(element->section, ret->items[i]))
                TRY(add_section(ret, element->base));
        }
    }
    return add_section(ret, "global");
}

/* Whether the scope has this definition, or one that overrides it. */
static bool is_settled(const struct metric_set *set, const struct metric *metric)
{
    uint32_t id = metric_find_in_scope(set, metric->scope, metric->name);
    for (; id != METRIC_NONE; id = set->metrics.items[id].fallback) {
        if (set->gpu_arch || !strcmp(set->metrics.items[id].text, metric->text))
            return true;
    }
    return false;
}

static struct error *add_metric(struct metric_set *set, const struct xml_element *element,
                                uint32_t scope)
{
    CLEANUP(buffer_deinit) struct buffer counter = {0};
    buffer_printf(&counter, "[%s]", element->name);
    TRY(buffer_check(&counter));
    struct metric metric = {
        .name = element->name,
        .description = element->description,
        .groups = element->expression ? "derived" : "basic",
        .text = element->expression ?: buffer_string(&counter),
        .file = element->file.name,
        .assumes = element->expression ? element->section : NULL,
        .scope = scope,
    };
    if (is_settled(set, &metric))
        return NULL;
    size_t offset;
    struct error *error = metric_set_add(
        set, metric, (struct formula_syntax){.extremes_of_instances = true}, &offset);
    if (!error)
        return NULL;
    const char *place = element->place + (element->expression && offset != SIZE_MAX ? offset : 0);
    return definition_error(&element->file, place, error_wrap(error, "in %.100s", metric.name));
}

struct error *load_rocprofiler_definitions(struct metric_set *set,
                                           const struct definition_file *file, uint32_t scope)
{
    CLEANUP(xml_document_deinit) struct xml_document document = {0};
    CLEANUP(vec_deinit) section_list sections = {0};
    TRY(xml_document_read(&document, file));
    TRY(check_bases(&document));
    struct error *error = choose_sections(&document, set->gpu_arch, &sections);
    if (error)
        return error_wrap(error, "%s", file->name);

    size_t first = set->metrics.count;
    VEC_FOREACH (section, &sections) {
        VEC_FOREACH (element, &document.elements) {
            if (element->name && !strcmp(element->section, *section))
                TRY(add_metric(set, element, scope));
        }
    }
    /* The GPU matters only where sections differ. */
    for (uint32_t id = first; id < set->metrics.count; id++) {
        struct metric *metric = &set->metrics.items[id];
        if (metric->fallback == METRIC_NONE && metric_find_in_scope(set, scope, metric->name) == id)
            metric->assumes = "";
    }
    return set->metrics.count > first ? NULL : error_new("%s: it defines no metric", file->name);
}
