/* A .col file is "# " and a JSON object on one line, then lines of folded text that begin
 * "INDEX;CONTAINER;COMM". INDEX points into the header's "application_metadata". */
#pragma once

/* The attachment of the run that keeps an imported header, as JSON text. */
#define GPROFILER_HEADER "gprofiler"

/* The labels that keep CONTAINER, and as JSON text what INDEX points to. */
#define GPROFILER_LABEL_CONTAINER "container"
#define GPROFILER_LABEL_APPLICATION "application"

/* Our own member of the header: the {name, unit} of the counts. */
#define GPROFILER_VALUE_KEY "stackheat_value"
