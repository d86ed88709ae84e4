/* The whole command, for the programs that offer it. */
#ifndef NCREF_PROGRAM_COMMAND_H
#define NCREF_PROGRAM_COMMAND_H

#include "cli/verb.h"

/* Every verb, then a null. The build writes this table. */
extern const struct ncref_verb *const ncref_verbs[];

/* Runs a command line and returns the exit status. */
int ncref_command_main(int argc, char **argv);

#endif
