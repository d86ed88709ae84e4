/* The tokenizer's short cuts and its refills, against plain library calls. */
#include "base/json.h"
#include "base/json_tree.h"
#include "nc_test/unit/check.h"

#include <inttypes.h>

static struct ncref_error err;

static void test_digits_equal_strtoull(void)
{
    uint64_t state = 1;
    for (int i = 0; i < 20000; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        uint64_t expected = state >> i % 64;
        char text[64];
        int digits = snprintf(text, sizeof text, "%" PRIu64, expected);
        char next = ",] .e/:"[i % 7];
        snprintf(text + digits, sizeof text - (size_t)digits, "%c%20s", next, "");
        struct ncref_json json;
        ncref_json_init_text(&json, text, strlen(text), &err);
        uint64_t number = 0;
        bool accepted = ncref_json_accept_digits(&json, &number);
        CHECK_INT(accepted, digits <= 16 && strchr(",] ", next) != NULL);
        CHECK_UINT(number, accepted ? expected : 0);
        CHECK_INT(json.at - text, accepted ? digits : 0);
    }
}

static int one_byte_at_a_time(void *context, char *to, size_t room, size_t *size,
                              struct ncref_error *unused)
{
    (void)room, (void)unused;
    const char **text = context;
    *size = **text != '\0';
    *to = **text;
    *text += *size;
    return NC_NOERR;
}

static void check_round_trip(const char *text, const char *expected)
{
    struct ncref_json json;
    ncref_json_init_source(&json, one_byte_at_a_time, &text, &err);
    struct ncref_item *tree = ncref_json_read_tree(&json);
    CHECK_OK(json.status, &err);
    struct ncref_item *copy = ncref_json_copy(tree);
    struct ncref_buf printed = {0};
    ncref_json_print(copy, &printed);
    CHECK_STR(printed.data, expected);
    ncref_buf_reset(&printed);
    ncref_json_free(copy);
    ncref_json_free(tree);
    ncref_json_reset(&json);
}

static void test_nothing_is_lost(void)
{
    check_round_trip("\xef\xbb\xbf { \"a\" : [ NaN , -Infinity, 1.0, 18446744073709551614 ] }",
                     "{\"a\":[NaN,-Infinity,1.0,18446744073709551614]}");
    check_round_trip("[\"a\\u0000b\\/\\\\\\\"\\ud83d\\ude00\\u00e9\",true,null,{},[]]",
                     "[\"a\\u0000b/\\\\\\\"\xf0\x9f\x98\x80\xc3\xa9\",true,null,{},[]]");
}

static void test_faults_are_named(void)
{
    static const char *const faults[][2] = {
        {"", "cut short"},          {"[1,]", "a value at byte 3"},   {"{\"a\" 1}", "':' at byte 5"},
        {"[0x10]", "a value"},      {"\"\\x\"", "escape at byte 1"}, {"\"a\\", "cut short"},
        {"1 2", "end of the text"}, {"{\"a\":1,}", "a string"},      {"[1 2]", "',' or ']'"},
    };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        struct ncref_item *tree;
        CHECK_INT(ncref_json_parse(faults[i][0], strlen(faults[i][0]), &tree, &err), NCREF_EBROKEN);
        CHECK_CONTAINS(err.text, faults[i][1]);
        CHECK(tree == NULL);
    }
}

int main(void)
{
    test_digits_equal_strtoull();
    test_nothing_is_lost();
    test_faults_are_named();
    return check_summary();
}
