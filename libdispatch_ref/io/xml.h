/* The XML that object stores speak, read through expat. */
#ifndef NCREF_IO_XML_H
#define NCREF_IO_XML_H

#include "base/buf.h"

/* Called at the end of each element with its path, such as "/Error/Code", and the text after its
 * last child. Its attributes come at its start, as "/Error/Code/@name". */
typedef void ncref_xml_visitor(void *context, const char *path, const char *text);

/* False if the document is not well formed, or memory ran out. */
bool ncref_xml_walk(const struct ncref_buf *document, ncref_xml_visitor *visit, void *context);

/* Copies the text of an element. False, and "", if there is none or it does not fit. */
bool ncref_xml_find(const struct ncref_buf *document, const char *path, char *text,
                    size_t capacity);

/* Appends `text` as character data. */
void ncref_xml_escape(const char *text, struct ncref_buf *out);

#endif
