/* The Azure storage account that the environment names. */
#ifndef NCREF_IO_CLOUD_AZURE_ACCOUNT_H
#define NCREF_IO_CLOUD_AZURE_ACCOUNT_H

#include "io/slice.h"

#define NCREF_AZURE_PUBLIC_CLOUD "core.windows.net"

/* Each part is empty if nothing gives it, and lives as long as the process. */
struct ncref_azure_account {
    struct ncref_slice name;
    struct ncref_slice endpoint;
    struct ncref_slice cloud; /* the domain after "NAME.blob." */
    struct ncref_slice signature;
    bool has_key;
};

/* From the connection string if there is one, else from the single variables. For the network
 * thread. */
const struct ncref_azure_account *ncref_azure_account(void);

#endif
