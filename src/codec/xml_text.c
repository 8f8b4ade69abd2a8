#include "codec/xml_text.h"

#include "base/macros.h"
#include "base/text.h"

void xml_write_text(struct output *out, const char *text, size_t size)
{
    for (size_t at = 0, length; at < size; at += MAX(length, 1)) {
        uint32_t code_point;
        length = utf8_decode(text + at, size - at, &code_point);
        const char *entity = code_point == '<'   ? "&lt;"
                             : code_point == '>' ? "&gt;"
                             : code_point == '&' ? "&amp;"
                             : code_point == '"' ? "&quot;"
                                                 : NULL;
        if (entity)
            output_string(out, entity);
        else if (code_point == 0xfffe || code_point == 0xffff) /* XML forbids them. */
            output_string(out, UTF8_REPLACEMENT);
        else if (code_point >= ' ' && code_point < 0x7f)
            output_byte(out, text[at]);
        else
            buffer_append_printable(&out->pending, text + at, MAX(length, 1));
    }
    output_drain(out);
}

void xml_write_fitted(struct output *out, const char *text, size_t size, double columns)
{
    size_t at = 0, cut = 0;
    for (size_t count = 1; at < size && (double)count <= columns; count++) {
        uint32_t code_point;
        size_t length = utf8_decode(text + at, size - at, &code_point);
        at += MAX(length, 1);
        if ((double)count <= columns - 2)
            cut = at;
    }
    if (at == size) {
        xml_write_text(out, text, size);
    } else if (cut) {
        xml_write_text(out, text, cut);
        output_string(out, "..");
    }
}
