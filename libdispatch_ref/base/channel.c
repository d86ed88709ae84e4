#include "base/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct header {
    int64_t kind;
    uint64_t size;
};

static int fail_gone(struct ncref_error *err)
{
    return NCREF_FAIL(err, NCREF_ECHANNEL,
                      "a helper process ended; the system may be short of memory");
}

static int fail_io(struct ncref_error *err)
{
    if (errno != EAGAIN)
        return fail_gone(err);
    return NCREF_FAIL(err, NC_EHDFERR,
                      "a helper process hung; if it is only slow, raise NCREF_RETRY_SECONDS");
}

void ncref_channel_set_timeout(int channel, int seconds)
{
    struct timeval limit = {.tv_sec = seconds};
    (void)setsockopt(channel, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    (void)setsockopt(channel, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

static void advance(struct msghdr *message, size_t sent)
{
    for (; message->msg_iovlen > 0; message->msg_iov++, message->msg_iovlen--) {
        struct iovec *part = message->msg_iov;
        if (sent < part->iov_len) {
            part->iov_base = (char *)part->iov_base + sent;
            part->iov_len -= sent;
            return;
        }
        sent -= part->iov_len;
    }
}

static int send_all(int channel, struct msghdr message, struct ncref_error *err)
{
    while (message.msg_iovlen > 0) {
        ssize_t sent = sendmsg(channel, &message, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return fail_io(err);
        advance(&message, sent < 0 ? 0 : (size_t)sent);
    }
    return NC_NOERR;
}

int ncref_channel_send(int channel, int kind, const void *bytes, size_t size,
                       struct ncref_error *err)
{
    struct header header = {kind, size};
    struct iovec parts[] = {{&header, sizeof header}, {(void *)bytes, size}};
    return send_all(channel, (struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, err);
}

static int receive_all(int channel, void *bytes, size_t size, struct ncref_error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = recv(channel, (char *)bytes + done, size - done, MSG_WAITALL);
        if (got == 0 || (got < 0 && errno != EINTR))
            return got == 0 ? fail_gone(err) : fail_io(err);
        done += got < 0 ? 0 : (size_t)got;
    }
    return NC_NOERR;
}

int ncref_channel_receive(int channel, int *kind, struct ncref_block *bytes,
                          struct ncref_error *err)
{
    struct header header;
    NCREF_TRY(receive_all(channel, &header, sizeof header, err));
    if (kind != NULL)
        *kind = (int)header.kind;
    if (header.kind == NCREF_MESSAGE_FAILURE) {
        NCREF_TRY(receive_all(channel, err, sizeof *err, err));
        return err->code != NC_NOERR ? err->code : fail_gone(err);
    }
    NCREF_TRY(ncref_block_resize(bytes, header.size, err));
    return receive_all(channel, bytes->data, bytes->size, err);
}

/* One byte that carries one descriptor. */
struct descriptor_message {
    struct msghdr message;
    struct iovec part;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void descriptor_message_init(struct descriptor_message *carrier)
{
    *carrier = (struct descriptor_message){.part = {&carrier->byte, 1},
                                           .message = {.msg_iov = &carrier->part,
                                                       .msg_iovlen = 1,
                                                       .msg_control = carrier->control,
                                                       .msg_controllen = sizeof carrier->control}};
}

int ncref_channel_send_descriptor(int channel, int descriptor, struct ncref_error *err)
{
    struct descriptor_message carrier;
    descriptor_message_init(&carrier);
    struct cmsghdr control = {
        .cmsg_len = CMSG_LEN(sizeof descriptor), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(carrier.control, &control, sizeof control);
    memcpy(carrier.control + CMSG_LEN(0), &descriptor, sizeof descriptor);
    return send_all(channel, carrier.message, err);
}

int ncref_channel_receive_descriptor(int channel)
{
    struct descriptor_message carrier;
    descriptor_message_init(&carrier);
    int descriptor = -1;
    if (TEMP_FAILURE_RETRY(recvmsg(channel, &carrier.message, 0)) == 1 &&
        carrier.message.msg_controllen >= CMSG_LEN(sizeof descriptor))
        memcpy(&descriptor, carrier.control + CMSG_LEN(0), sizeof descriptor);
    return descriptor;
}
