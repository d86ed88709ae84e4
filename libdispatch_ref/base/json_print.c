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

static void print_container(const cJSON *tree, struct ncref_buf *out)
{
    bool is_object = cJSON_IsObject(tree);
    ncref_buf_puts(out, is_object ? "{" : "[");
    const cJSON *child;
    cJSON_ArrayForEach (child, tree) {
        if (child != tree->child)
            ncref_buf_puts(out, ",");
        if (is_object)
            print_name(child->string, out);
        ncref_json_print(child, out);
    }
    ncref_buf_puts(out, is_object ? "}" : "]");
}

void ncref_json_print(const cJSON *tree, struct ncref_buf *out)
{
    if (cJSON_IsObject(tree) || cJSON_IsArray(tree)) {
        print_container(tree, out);
    } else if (cJSON_IsString(tree)) {
        ncref_json_quote(tree->valuestring, ncref_json_text_size(tree), out);
    } else if (cJSON_IsRaw(tree)) {
        ncref_buf_puts(out, tree->valuestring);
    } else if (cJSON_IsBool(tree)) {
        ncref_buf_puts(out, cJSON_IsTrue(tree) ? "true" : "false");
    } else if (cJSON_IsNull(tree)) {
        ncref_buf_puts(out, "null");
    } else {
        out->failed = true;
    }
}
