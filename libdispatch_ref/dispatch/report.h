/* A slot can return only a number, so a failure's message leaves the driver here. */
#ifndef NCREF_DISPATCH_REPORT_H
#define NCREF_DISPATCH_REPORT_H

/* Logs the message and keeps it for ncref_last_error. */
void ncref_report(const char *message);
/* This thread's last, or "". */
const char *ncref_last_report(void);

/* The first keeps a message for this thread, or "" for none, and the second reports it. */
void ncref_report_hold(const char *message);
void ncref_report_held(void);

#endif
