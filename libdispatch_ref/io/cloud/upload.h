/* Uploads whose checksum the server enforces.
 *
 * CRC-32C costs a tenth of MD5, but older S3 servers ignore or refuse it. One that does not confirm
 * it gets the upload again, and all later ones, with Content-MD5. */
#ifndef NCREF_IO_CLOUD_UPLOAD_H
#define NCREF_IO_CLOUD_UPLOAD_H

#include "io/http/kinds/exchange.h"
#include "io/write.h"

enum ncref_integrity { NCREF_INTEGRITY_MD5, NCREF_INTEGRITY_S3_CRC, NCREF_INTEGRITY_GCS_CRC };

struct ncref_upload {
    struct ncref_exchange exchange;
    char checksum[32];
};

enum ncref_integrity ncref_integrity_for(const char *location, bool is_multipart);
/* Whether an exchange that offered S3's CRC has to be repeated without it. Remembers that. */
bool ncref_crc_was_declined(const struct ncref_exchange *exchange);

/* Computes the checksum of the exchange's body, and makes it its header. */
int ncref_upload_seal(struct ncref_upload *upload, enum ncref_integrity integrity,
                      struct ncref_error *err);

/* Serves a put, starting on the pool. */
void ncref_upload_put(struct ncref_put *put);

#endif
