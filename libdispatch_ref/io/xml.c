#include "io/xml.h"

#include <expat.h>
#include <limits.h>
#include <string.h>

struct walk {
    struct ncref_buf path;
    struct ncref_buf text;
    ncref_xml_visitor *visit;
    void *context;
};

static void on_start(void *argument, const XML_Char *name, const XML_Char **attributes)
{
    struct walk *walk = argument;
    ncref_buf_printf(&walk->path, "/%s", name);
    ncref_buf_truncate(&walk->text, 0);
    for (size_t size = walk->path.size; *attributes; attributes += 2) {
        ncref_buf_printf(&walk->path, "/@%s", attributes[0]);
        if (walk->path.failed)
            return;
        walk->visit(walk->context, walk->path.data, attributes[1]);
        ncref_buf_truncate(&walk->path, size);
    }
}

static void on_text(void *argument, const XML_Char *text, int size)
{
    struct walk *walk = argument;
    ncref_buf_append(&walk->text, text, (size_t)size);
}

static void on_end(void *argument, const XML_Char *name)
{
    struct walk *walk = argument;
    if (walk->path.failed || walk->text.failed)
        return;
    walk->visit(walk->context, walk->path.data, walk->text.size ? walk->text.data : "");
    ncref_buf_truncate(&walk->path, walk->path.size - strlen(name) - 1);
    ncref_buf_truncate(&walk->text, 0);
}

bool ncref_xml_walk(const struct ncref_buf *document, ncref_xml_visitor *visit, void *context)
{
    if (document->size == 0 || document->size > INT_MAX || document->failed)
        return false;
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser)
        return false;
    struct walk walk = {.visit = visit, .context = context};
    XML_SetUserData(parser, &walk);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    /* S3 keeps a slow reply alive with white space, which XML forbids before its declaration. */
    size_t blanks = strspn(document->data, " \t\r\n");
    bool is_good = XML_Parse(parser, document->data + blanks, (int)(document->size - blanks),
                             XML_TRUE) == XML_STATUS_OK &&
                   !walk.path.failed && !walk.text.failed;
    XML_ParserFree(parser);
    ncref_buf_reset(&walk.path);
    ncref_buf_reset(&walk.text);
    return is_good;
}

struct search {
    const char *path;
    char *text;
    size_t capacity;
    bool is_found;
};

static void copy_if_sought(void *context, const char *path, const char *text)
{
    struct search *search = context;
    size_t size = strlen(text);
    if (!search->is_found && strcmp(path, search->path) == 0 && size < search->capacity) {
        memcpy(search->text, text, size + 1);
        search->is_found = true;
    }
}

bool ncref_xml_find(const struct ncref_buf *document, const char *path, char *text, size_t capacity)
{
    struct search search = {.path = path, .text = text, .capacity = capacity};
    text[0] = '\0';
    (void)ncref_xml_walk(document, copy_if_sought, &search); /* a cut error body still has a code */
    return search.is_found;
}

void ncref_xml_escape(const char *text, struct ncref_buf *out)
{
    for (; *text; text++) {
        if (strchr("<>&\"'\t\r\n", *text))
            ncref_buf_printf(out, "&#%d;", *text);
        else
            ncref_buf_append(out, text, 1);
    }
}
