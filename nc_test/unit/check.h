/* Checks for the unit tests. A failed one prints what was expected and what came, and the test
 * goes on; main ends with `return check_summary();`. Each yields whether it held. */
#ifndef NCREF_TEST_CHECK_H
#define NCREF_TEST_CHECK_H

#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK_AT(text) ((struct check_site){__FILE__, __LINE__, text})

#define CHECK(condition) check_that(CHECK_AT(#condition), (condition), "is false")
#define CHECK_INT(actual, expected)                                                                \
    check_int(CHECK_AT(#actual), (intmax_t)(actual), (intmax_t)(expected))
#define CHECK_UINT(actual, expected)                                                               \
    check_uint(CHECK_AT(#actual), (uintmax_t)(actual), (uintmax_t)(expected))
/* Null equals only null. */
#define CHECK_STR(actual, expected) check_str(CHECK_AT(#actual), (actual), (expected))
#define CHECK_CONTAINS(text, part) check_contains(CHECK_AT(#text), (text), (part))
#define CHECK_BYTES(actual, expected, size)                                                        \
    check_bytes(CHECK_AT(#actual), (actual), (expected), (size))
/* For a call that returns a netCDF status and fills the struct ncref_error at `err`. */
#define CHECK_OK(call, err) check_ok(CHECK_AT(#call), (call), (err)->text)
/* Ends the test, for what the rest of it cannot do without. */
#define REQUIRE(condition) ((condition) ? (void)0 : check_stop(CHECK_AT(#condition)))

struct check_site {
    const char *file;
    int line;
    const char *expression;
};

static atomic_uint checks_made;
static atomic_uint checks_failed;

__attribute__((format(printf, 3, 4))) static inline bool
check_that(struct check_site site, bool holds, const char *format, ...)
{
    checks_made++;
    if (holds)
        return true;
    checks_failed++;
    char detail[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s:%d: %s %s\n", site.file, site.line, site.expression, detail);
    return false;
}

_Noreturn static inline void check_stop(struct check_site site)
{
    check_that(site, false, "is false, and the test cannot go on");
    _Exit(EXIT_FAILURE);
}

static inline bool check_int(struct check_site site, intmax_t actual, intmax_t expected)
{
    return check_that(site, actual == expected, "is %jd, expected %jd", actual, expected);
}

static inline bool check_uint(struct check_site site, uintmax_t actual, uintmax_t expected)
{
    return check_that(site, actual == expected, "is %ju, expected %ju", actual, expected);
}

static inline const char *check_printable(const char *text)
{
    return text ? text : "(null)";
}

static inline bool check_str(struct check_site site, const char *actual, const char *expected)
{
    bool same = actual && expected ? strcmp(actual, expected) == 0 : actual == expected;
    return check_that(site, same, "is \"%s\", expected \"%s\"", check_printable(actual),
                      check_printable(expected));
}

static inline bool check_contains(struct check_site site, const char *text, const char *part)
{
    return check_that(site, text && strstr(text, part), "is \"%s\", which lacks \"%s\"",
                      check_printable(text), part);
}

static inline bool check_bytes(struct check_site site, const void *actual, const void *expected,
                               size_t size)
{
    const unsigned char *got = actual;
    const unsigned char *wanted = expected;
    for (size_t i = 0; i < size; i++) {
        if (got[i] != wanted[i])
            return check_that(site, false, "has 0x%02x at byte %zu of %zu, expected 0x%02x", got[i],
                              i, size, wanted[i]);
    }
    return check_that(site, true, "is as expected");
}

static inline bool check_ok(struct check_site site, int status, const char *message)
{
    return check_that(site, status == 0, "failed with %d: %s", status, message);
}

/* The exit status. A test that checked nothing has failed. */
static inline int check_summary(void)
{
    unsigned made = checks_made;
    unsigned failed = checks_failed;
    printf("%u checks, %u failed\n", made, failed);
    return made > 0 && failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

#endif
