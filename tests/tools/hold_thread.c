/* `hold_thread TID` traces a thread until it is killed, and lets it run, so that no one else can.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

int main(int argc, char **argv)
{
    pid_t tid = argc == 2 ? (pid_t)strtol(argv[1], NULL, 10) : 0;
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) != 0) {
        perror("hold_thread");
        return 1;
    }
    for (int status; waitpid(tid, &status, __WALL) == tid && WIFSTOPPED(status);)
        ptrace(PTRACE_CONT, tid, NULL, (long)WSTOPSIG(status));
    return 0;
}
