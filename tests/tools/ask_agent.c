/* Asks the agent at a socket for a service, and prints its verdict.
 * Usage: ask_agent SOCKET SERVICE */
#include <stdio.h>
#include <string.h>

#include "settings/agent_names.h"
#include "wire/socket.h"

int main(int argc, char **argv)
{
    int connection = argc == 3 ? socket_connect(argv[1]) : -1;
    struct agent_answer answer;
    /* A refusal may come before the question. */
    if (connection < 0 || (socket_receive(connection, &answer, sizeof answer, NULL, 300) <= 0 &&
                           (!socket_send(connection, argv[2], strlen(argv[2]), -1) ||
                            socket_receive(connection, &answer, sizeof answer, NULL, 10000) <= 0)))
        return 1;
    puts(answer.verdict == AGENT_ACCEPTS       ? "accepts"
         : answer.verdict == AGENT_DENIES_USER ? "denies"
                                               : "lacks");
    return 0;
}
