/* An amount for people: "1.5 GB", or with a unit "12 files". */
#ifndef NCREF_BASE_AMOUNT_H
#define NCREF_BASE_AMOUNT_H

struct ncref_amount {
    char text[48];
};

/* `unit` is a plural, or null for bytes. */
struct ncref_amount ncref_amount_shown(double amount, const char *unit);

#endif
