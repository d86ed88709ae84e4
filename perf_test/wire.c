/* wire ROUND_TRIP_MS MEGABITS: a long, narrow link between two new network namespaces, for kernels
 * without netem. Each namespace gets a device `wire`. Packets cross late, at the given rate, and
 * are dropped once 100 ms of them are queued, so TCP's handshakes, slow start and congestion are
 * all real.
 *
 * It prints a path for each namespace, and runs until its input closes. The namespaces have no
 * names, so two wires cannot collide, and the kernel removes them with their last process. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/if.h>
#include <linux/if_tun.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define QUEUE_SECONDS 0.1
#define IDLE_SECONDS 0.5

enum { EXIT_NOT_PERMITTED = 77 };

struct packet {
    struct packet *next;
    double due;
    size_t size;
    char bytes[];
};

/* One direction of the link. */
struct lane {
    int from, to;
    double delay_seconds;
    double bytes_per_second;
    double busy_until;
    struct packet *first, *last;
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* Moves this process to a new namespace, and returns the device there. */
static int make_end(int *namespace)
{
    if (unshare(CLONE_NEWNET) != 0)
        err(EXIT_NOT_PERMITTED, "cannot make a network namespace");
    *namespace = open("/proc/self/ns/net", O_RDONLY);
    if (*namespace < 0)
        err(EXIT_FAILURE, "/proc/self/ns/net");
    int device = open("/dev/net/tun", O_RDWR | O_NONBLOCK);
    struct ifreq request = {.ifr_name = "wire", .ifr_flags = IFF_TUN | IFF_NO_PI | IFF_VNET_HDR};
    if (device < 0 || ioctl(device, TUNSETIFF, &request) != 0)
        err(EXIT_NOT_PERMITTED, "cannot make a device with /dev/net/tun");
    /* Segments cross in bundles, which keeps this process cheap. */
    if (ioctl(device, TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4) != 0)
        err(EXIT_FAILURE, "cannot bundle segments");
    return device;
}

static void admit(struct lane *lane)
{
    static char bytes[1 << 17];
    ssize_t size;
    while ((size = read(lane->from, bytes, sizeof bytes)) > 0) {
        double time = now();
        if (lane->busy_until > time + QUEUE_SECONDS)
            continue;
        double start = lane->busy_until > time ? lane->busy_until : time;
        lane->busy_until = start + (double)size / lane->bytes_per_second;
        struct packet *packet = malloc(sizeof *packet + (size_t)size);
        if (!packet)
            err(EXIT_FAILURE, "malloc");
        *packet =
            (struct packet){.due = lane->busy_until + lane->delay_seconds, .size = (size_t)size};
        memcpy(packet->bytes, bytes, packet->size);
        *(lane->first ? &lane->last->next : &lane->first) = packet;
        lane->last = packet;
    }
}

/* Returns the seconds until the next packet is due, at most IDLE_SECONDS. */
static double deliver(struct lane *lane)
{
    while (lane->first) {
        struct packet *packet = lane->first;
        double wait = packet->due - now();
        if (wait > 0)
            return wait < IDLE_SECONDS ? wait : IDLE_SECONDS;
        /* EIO means that the device is not up yet. */
        if (write(lane->to, packet->bytes, packet->size) < 0 && errno != EIO)
            err(EXIT_FAILURE, "write");
        lane->first = packet->next;
        free(packet);
    }
    return IDLE_SECONDS;
}

int main(int argc, char **argv)
{
    double delay_seconds = argc == 3 ? strtod(argv[1], NULL) / 2e3 : 0;
    double bytes_per_second = argc == 3 ? strtod(argv[2], NULL) * 1e6 / 8 : 0;
    if (delay_seconds < 0 || bytes_per_second <= 0)
        errx(2, "usage: wire ROUND_TRIP_MS MEGABITS");
    int near_namespace, far_namespace;
    int near = make_end(&near_namespace), far = make_end(&far_namespace);
    printf("/proc/%d/fd/%d /proc/%d/fd/%d\n", getpid(), near_namespace, getpid(), far_namespace);
    fflush(stdout);

    static struct lane lanes[2];
    lanes[0] = (struct lane){.from = near, .to = far};
    lanes[1] = (struct lane){.from = far, .to = near};
    for (int i = 0; i < 2; i++) {
        lanes[i].delay_seconds = delay_seconds;
        lanes[i].bytes_per_second = bytes_per_second;
    }
    struct pollfd watched[] = {{STDIN_FILENO, POLLIN, 0}, {near, POLLIN, 0}, {far, POLLIN, 0}};
    while (!watched[0].revents) {
        double wait = IDLE_SECONDS;
        for (int i = 0; i < 2; i++) {
            admit(&lanes[i]);
            double next = deliver(&lanes[i]);
            wait = next < wait ? next : wait;
        }
        ppoll(watched, 3, &(struct timespec){.tv_nsec = (long)(wait * 1e9)}, NULL);
    }
    return EXIT_SUCCESS;
}
