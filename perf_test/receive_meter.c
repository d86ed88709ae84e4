/* A library to preload, which measures the threads that call recv, whatever else the program does.
 * At the exit it prints a line: the bytes that they received, and the CPU seconds that they used
 * meanwhile, on anything. The first bytes go uncounted, so that handshakes do too. */
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/socket.h>
#include <time.h>

#define UNCOUNTED_BYTES (64 << 20)
/* Reading a thread's clock is a system call, and too dear for each recv. */
#define BYTES_BETWEEN_READINGS (1 << 20)

static _Atomic uint64_t seen_bytes, counted_bytes, counted_ns;

static void count(size_t size)
{
    static _Thread_local uint64_t bytes, earlier_ns;
    bytes += size;
    if (bytes < BYTES_BETWEEN_READINGS)
        return;
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    uint64_t ns = (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
    if (atomic_fetch_add(&seen_bytes, bytes) >= UNCOUNTED_BYTES && earlier_ns) {
        counted_bytes += bytes;
        counted_ns += ns - earlier_ns;
    }
    bytes = 0;
    earlier_ns = ns;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
__attribute__((visibility("default"))) ssize_t recv(int from, void *bytes, size_t size, int flags)
{
    ssize_t received = recvfrom(from, bytes, size, flags, NULL, NULL);
    if (received > 0)
        count((size_t)received);
    return received;
}

__attribute__((destructor)) static void report(void)
{
    if (counted_bytes)
        printf("%ju %.9f\n", (uintmax_t)counted_bytes, (double)counted_ns * 1e-9);
}
