/* lib/ncref/ncref: the whole command in one process. */
#include "program/command.h"

int main(int argc, char **argv)
{
    return ncref_command_main(argc, argv);
}
