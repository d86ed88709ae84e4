/* Preloaded into a program, it gives the name many.test the addresses 127.0.0.1 to 127.0.0.4. No
 * other name resolves, so that no name server is asked.
 *
 * ncref and libcurl each look the name up, and ncref rightly goes on with one address if its own
 * answer is late. So libcurl gets its answer only when ncref has taken in and freed its own. */
#include <arpa/inet.h>
#include <netdb.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define ADDRESSES 4

struct answer {
    struct addrinfo items[ADDRESSES];
    struct sockaddr_in addresses[ADDRESSES];
};

static atomic_bool has_freed_an_answer;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
EXPORTED int getaddrinfo(const char *name, const char *port, const struct addrinfo *hints,
                         struct addrinfo **found)
{
    (void)hints;
    struct answer *answer = strcmp(name, "many.test") == 0 ? calloc(1, sizeof *answer) : NULL;
    if (!answer)
        return EAI_NONAME;
    bool is_for_libcurl = strcmp(port, "0") != 0;
    while (is_for_libcurl && !has_freed_an_answer)
        usleep(1000);
    for (unsigned i = 0; i < ADDRESSES; i++) {
        answer->addresses[i] =
            (struct sockaddr_in){.sin_family = AF_INET,
                                 .sin_port = htons((uint16_t)strtol(port, NULL, 10)),
                                 .sin_addr.s_addr = htonl(INADDR_LOOPBACK + i)};
        answer->items[i] =
            (struct addrinfo){.ai_family = AF_INET,
                              .ai_socktype = SOCK_STREAM,
                              .ai_addr = (struct sockaddr *)&answer->addresses[i],
                              .ai_addrlen = sizeof answer->addresses[i],
                              .ai_next = i + 1 < ADDRESSES ? &answer->items[i + 1] : NULL};
    }
    *found = answer->items;
    return 0;
}

EXPORTED void freeaddrinfo(struct addrinfo *found)
{
    free(found);
    has_freed_an_answer = true;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
