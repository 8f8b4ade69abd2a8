#include "codec/csv.h"

#include "base/cleanup.h"
#include "base/text.h"

void csv_put_text(struct output *output, const char *text)
{
    CLEANUP(buffer_deinit) struct buffer safe = {0};
    if (*text && strchr("=+-@", *text))
        buffer_append_byte(&safe, '\'');
    buffer_append_printable(&safe, text, strlen(text));
    const char *at = buffer_string(&safe);
    output->pending.failed |= safe.failed;
    if (!strpbrk(at, ",\"")) {
        output_string(output, at);
        return;
    }
    output_byte(output, '"');
    for (; *at; at++)
        output_write(output, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    output_byte(output, '"');
}
