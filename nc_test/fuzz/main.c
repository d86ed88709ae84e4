/* libFuzzer's entry points or, in an ordinary build, a program that runs a target on some files
 * and prints the outcome of each. */
#include "nc_test/fuzz/target.h"
#include "settings/capture.h"

#include <stdio.h>

const struct ncref_settings *fuzz_settings;

static void prepare(void)
{
    clearenv();
    setenv("NCRCENV_IGNORE", "1", 1);
    setenv("NCREF_LOG", "off", 1);
    setenv("NCREF_THREADS", "1", 1);
    setenv("NCREF_CACHE_TOTAL", "64M", 1);
    struct ncref_error err;
    fuzz_require(ncref_settings_capture(&fuzz_settings, &err) == NC_NOERR);
}

static int run(const void *bytes, size_t size, struct ncref_error *err)
{
    err->text[0] = '\0';
    int status = fuzz_target((struct ncref_slice){bytes, size}, err);
    fuzz_require(status == NC_NOERR || status == NC_ERANGE || err->text[0] != '\0');
    return status;
}

#ifdef NCREF_FUZZ

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    prepare();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct ncref_error err;
    (void)run(bytes, size, &err);
    return 0;
}

#else

/* The memory has the file's exact size, so that a sanitizer sees any step outside it. */
static void replay(const char *path)
{
    FILE *file = fopen(path, "rbe");
    fuzz_require(file && fseek(file, 0, SEEK_END) == 0);
    size_t size = (size_t)ftell(file);
    char *bytes = malloc(size);
    fuzz_require(bytes && fseek(file, 0, SEEK_SET) == 0 && fread(bytes, 1, size, file) == size);
    fclose(file);
    struct ncref_error err;
    printf("%s: %s\n", path, run(bytes, size, &err) == NC_NOERR ? "accepted" : err.text);
    fflush(stdout);
    free(bytes);
}

int main(int argc, char **argv)
{
    prepare();
    for (int i = 1; i < argc; i++)
        replay(argv[i]);
    return EXIT_SUCCESS;
}

#endif
