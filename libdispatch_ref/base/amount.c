#include "base/amount.h"

#include "base/checked.h"

#include <stdbool.h>
#include <stdio.h>

struct ncref_amount ncref_amount_shown(double amount, const char *unit)
{
    static const char *const byte_units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    size_t step = 0;
    for (; !unit && amount >= 999.95 && step + 1 < NCREF_COUNT_OF(byte_units); step++)
        amount /= 1000;
    bool is_whole = step == 0 && (amount >= 100 || amount == (double)(int)amount);
    struct ncref_amount shown;
    snprintf(shown.text, sizeof shown.text, "%.*f %s", is_whole ? 0 : 1, amount,
             unit ? unit : byte_units[step]);
    return shown;
}
