/* Writes the trees of json_tree.h. */
#include "base/json_tree.h"

#include <string.h>

static void escape(const char *text, size_t size, struct ncref_buf *out)
{
    size_t written = 0;
    for (size_t i = 0; i < size; i++) {
        unsigned char c = (unsigned char)text[i];
        if (c >= ' ' && c != '"' && c != '\\')
            continue;
        ncref_buf_append(out, text + written, i - written);
        written = i + 1;
        if (c >= ' ' || c == '\n')
            ncref_buf_append(out, (const char[]){'\\', c == '\n' ? 'n' : (char)c}, 2);
        else
            ncref_buf_printf(out, "\\u%04x", c);
    }
    if (written < size)
        ncref_buf_append(out, text + written, size - written);
}

void ncref_json_quote(const char *text, size_t size, struct ncref_buf *out)
{
    ncref_buf_puts(out, "\"");
    escape(text, size, out);
    ncref_buf_puts(out, "\"");
}

static void print_name(const char *name, struct ncref_buf *out)
{
    ncref_buf_puts(out, "\"");
    for (const char *nul; (nul = strstr(name, NCREF_JSON_NUL_IN_NAME));) {
        escape(name, (size_t)(nul - name), out);
        escape("", 1, out);
        name = nul + strlen(NCREF_JSON_NUL_IN_NAME);
    }
    escape(name, strlen(name), out);
    ncref_buf_puts(out, "\":");
}

static void print(const struct ncref_item *tree, bool is_strict, struct ncref_buf *out)
{
    bool is_object = ncref_json_is_object(tree);
    bool needs_quotes = is_strict && ncref_json_is_number(tree) && strpbrk(tree->text, "NI");
    if (is_object || ncref_json_is_array(tree)) {
        ncref_buf_puts(out, is_object ? "{" : "[");
        for (const struct ncref_item *child = tree->first; child; child = child->next) {
            if (child != tree->first)
                ncref_buf_puts(out, ",");
            if (is_object)
                print_name(child->name, out);
            print(child, is_strict, out);
        }
        ncref_buf_puts(out, is_object ? "}" : "]");
    } else if (ncref_json_is_string(tree) || needs_quotes) {
        ncref_json_quote(tree->text, tree->text_size, out);
    } else if (ncref_json_is_number(tree)) {
        ncref_buf_puts(out, tree->text);
    } else if (ncref_json_is_bool(tree)) {
        ncref_buf_puts(out, ncref_json_is_true(tree) ? "true" : "false");
    } else if (ncref_json_is_null(tree)) {
        ncref_buf_puts(out, "null");
    } else {
        out->failed = true; /* a tree that could not be made */
    }
}

void ncref_json_print(const struct ncref_item *tree, struct ncref_buf *out)
{
    print(tree, false, out);
}

void ncref_json_print_strict(const struct ncref_item *tree, struct ncref_buf *out)
{
    print(tree, true, out);
}
