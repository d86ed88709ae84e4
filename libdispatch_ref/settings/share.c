#include "settings/share.h"

#include "base/buf.h"
#include "base/checked.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NO_LIMIT UINT64_MAX

static uint64_t cores;
static uint64_t memory_bytes;

/* The number that the first of these variables to hold one starts with. */
static uint64_t number_from_environment(const char *const *names, uint64_t otherwise)
{
    for (; *names; names++) {
        const char *text = getenv(*names);
        uint64_t number = text ? strtoull(text, NULL, 10) : 0;
        if (number > 0)
            return number;
    }
    return otherwise;
}

uint64_t ncref_job_ranks(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS",
                                        NULL};
    return number_from_environment(names, 1);
}

/* Slurm lists the nodes in their order, and "4(x2),7" stands for 4, 4 and 7. */
static uint64_t slurm_tasks_on_node(void)
{
    static const char *const node_id[] = {"SLURM_NODEID", NULL};
    uint64_t node = number_from_environment(node_id, 0);
    for (const char *text = getenv("SLURM_STEP_TASKS_PER_NODE"); text; text = strchr(text, ',')) {
        char *end = NULL;
        uint64_t tasks = strtoull(text + (*text == ','), &end, 10);
        uint64_t nodes = strncmp(end, "(x", 2) == 0 ? strtoull(end + 2, NULL, 10) : 1;
        if (node < nodes)
            return ncref_max(tasks, 1);
        node -= nodes;
        text = end;
    }
    return 1;
}

uint64_t ncref_node_ranks(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS",
                                        "PALS_LOCAL_SIZE", NULL};
    return number_from_environment(names, slurm_tasks_on_node());
}

/* Field 0 or 1 of a cgroup file, or NO_LIMIT if it is missing, "max" or -1. */
static uint64_t read_limit(const char *folder, const char *name, int field)
{
    char *path = ncref_format("%s/%s", folder, name);
    FILE *file = path ? fopen(path, "re") : NULL;
    free(path);
    if (!file)
        return NO_LIMIT;
    char line[64];
    const char *text = fgets(line, sizeof line, file);
    fclose(file);
    if (text && field == 1)
        text = strchr(text, ' ');
    uint64_t limit = text ? strtoull(text, NULL, 10) : 0;
    return limit > 0 ? limit : NO_LIMIT;
}

static void apply_cpu_quota(uint64_t quota, uint64_t period)
{
    if (quota != NO_LIMIT && period != NO_LIMIT)
        cores = ncref_min(cores, ncref_ceil_div(quota, period));
}

/* `mount` is empty for cgroup v2. */
static void apply_limits(const char *mount, const char *folder)
{
    if (!*mount) {
        memory_bytes = ncref_min(memory_bytes, read_limit(folder, "memory.max", 0));
        apply_cpu_quota(read_limit(folder, "cpu.max", 0), read_limit(folder, "cpu.max", 1));
    } else if (strstr(mount, "memory")) {
        memory_bytes = ncref_min(memory_bytes, read_limit(folder, "memory.limit_in_bytes", 0));
    } else if (strcmp(mount, "cpu") == 0 || strstr(mount, "cpu,")) {
        apply_cpu_quota(read_limit(folder, "cpu.cfs_quota_us", 0),
                        read_limit(folder, "cpu.cfs_period_us", 0));
    }
}

/* `line` is "ID:CONTROLLERS:PATH". The limits of the group's ancestors hold too. */
static void apply_cgroup(char *line)
{
    strsep(&line, ":");
    const char *mount = strsep(&line, ":");
    if (mount && strcmp(mount, "cpuacct,cpu") == 0) /* as Red Hat 7 lists them */
        mount = "cpu,cpuacct";
    char *path = strsep(&line, "\n");
    while (mount && path) {
        char *folder = ncref_format("/sys/fs/cgroup/%s%s", mount, path);
        if (folder)
            apply_limits(mount, folder);
        free(folder);
        char *last_slash = strcmp(path, "/") == 0 ? NULL : strrchr(path, '/');
        if (!last_slash)
            break;
        *last_slash = '\0';
    }
}

static void measure(void)
{
    static const char *const allocated[] = {"SLURM_CPUS_ON_NODE", NULL};
    cores = number_from_environment(allocated, (uint64_t)sysconf(_SC_NPROCESSORS_ONLN));
    memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);

    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (groups) {
        char line[4096];
        while (fgets(line, sizeof line, groups))
            apply_cgroup(line);
        fclose(groups);
    }
    cores = ncref_max(cores / ncref_node_ranks(), 1);
    memory_bytes /= ncref_node_ranks();

    /* After the division, since a launcher that binds ranks has already made it. */
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        cores = ncref_min(cores, (uint64_t)CPU_COUNT(&allowed));
}

static pthread_once_t measured = PTHREAD_ONCE_INIT;

uint64_t ncref_share_cores(void)
{
    pthread_once(&measured, measure);
    return cores;
}

uint64_t ncref_share_memory_bytes(void)
{
    pthread_once(&measured, measure);
    return memory_bytes;
}
